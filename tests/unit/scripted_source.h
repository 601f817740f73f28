/*
 * A source that delivers what a test has queued, and keeps a record of what the capture asks of it.
 * It needs no privileges. There is one at a time, in `script`.
 */
#pragma once

#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "source/source.h"
#include "stack/call_stack.h"

enum step_kind {
    STEP_CALL,
    STEP_LIBRARIES,
    STEP_FORK,
    STEP_EXEC,
    STEP_EXIT,
};

struct step {
    enum step_kind kind;
    uint32_t pid;
    struct source_event call;
    uint64_t pc; /* the one frame of the call's stack, or 0 for none */
    struct library_change change;
    struct lifecycle_event lifecycle;
};

struct scripted_attachment {
    struct attachment attachment;
    struct attach_request request;
    struct attachment_settings settings;
    VECTOR(const struct object *) objects;
    size_t objects_before_recording;
    word_set rules; /* the addresses whose rules it has been told */
    uint32_t loader_changes;
    uint32_t caught_up;
    uint32_t drops;
    bool is_silent;
    bool is_detached;
};

static struct script {
    struct source source;
    struct source_options options;
    struct source_host host;
    VECTOR(struct step) steps;
    size_t delivered;
    word_set watched;
    VECTOR(struct scripted_attachment *) attachments; /* also the detached ones */
    int module_failure; /* an errno value with which add_module fails, or 0 */
    uint32_t lost_lifecycle_events;
    uint32_t borrower_pid; /* of the loan that is open, or 0 */
} script;

/* The process's present attachment, or NULL. */
static struct scripted_attachment *script_attachment(uint32_t pid)
{
    VECTOR_FOR_EACH(each, &script.attachments) {
        if ((*each)->request.pid == pid && !(*each)->is_detached)
            return *each;
    }
    return NULL;
}

#define UNUSED __attribute__((unused))
#define SCRIPTED(attachment) ((struct scripted_attachment *)(attachment))

static void script_configure(struct attachment *attachment, struct attachment_settings settings)
{
    SCRIPTED(attachment)->settings = settings;
}

static bool script_add_module(struct attachment *attachment, const struct module *module,
                              unsigned groups UNUSED, struct error *error)
{
    if (script.module_failure)
        return error_set_cause(error, script.module_failure, "the script refuses");
    vector_push(&SCRIPTED(attachment)->objects, module->object);
    SCRIPTED(attachment)->objects_before_recording += !SCRIPTED(attachment)->settings.is_recording;
    return true;
}

static bool script_lend(struct attachment *attachment UNUSED, uint32_t pid, bool is_waiting)
{
    script.borrower_pid = pid;
    return is_waiting;
}

static struct attachment_status script_status(const struct attachment *attachment)
{
    return (struct attachment_status){.drops = SCRIPTED(attachment)->drops, .follows_loader = true};
}

static void script_silence(struct attachment *attachment)
{
    SCRIPTED(attachment)->is_silent = true;
}

static void script_detach(struct attachment *attachment)
{
    SCRIPTED(attachment)->is_detached = true;
}

static void script_learn_rule(void *attachment, uint64_t pc, union unwind_rule rule UNUSED)
{
    word_map_obtain(&SCRIPTED(attachment)->rules, pc);
}

static void script_forget_rule(void *attachment, uint64_t pc, union unwind_rule rule UNUSED)
{
    word_map_remove(&SCRIPTED(attachment)->rules, word_map_find(&SCRIPTED(attachment)->rules, pc));
}

static void script_catch_up(void *attachment, uint32_t change)
{
    SCRIPTED(attachment)->caught_up = change;
}

static struct attachment *script_attach(struct source *source UNUSED,
                                        const struct attach_request *request,
                                        struct error *error UNUSED)
{
    static const struct attachment_operations operations = {.configure = script_configure,
                                                            .add_module = script_add_module,
                                                            .lend = script_lend,
                                                            .status = script_status,
                                                            .silence = script_silence,
                                                            .detach = script_detach};
    struct scripted_attachment *added = memory_zeroed(1, sizeof(*added));

    added->attachment.operations = &operations;
    added->request = *request;
    added->settings = request->settings;
    request->space->loader_changes = &added->loader_changes;
    request->space->subscribers[SUBSCRIBER_SOURCE] =
        (struct rule_subscriber){added, script_learn_rule, script_forget_rule, script_catch_up};
    vector_push(&script.attachments, added);
    return &added->attachment;
}

static bool script_watch(struct source *source UNUSED, uint32_t pid)
{
    return word_map_obtain(&script.watched, pid) != NULL;
}

static bool script_is_watching(struct source *source UNUSED, uint32_t pid)
{
    return word_map_find(&script.watched, pid) != NULL;
}

static void script_unwatch(struct source *source, uint32_t pid)
{
    if (script_is_watching(source, pid))
        word_map_remove(&script.watched, word_map_find(&script.watched, pid));
}

static void script_watch_anchor(struct source *source UNUSED, uint32_t pid UNUSED,
                                uint32_t tid UNUSED)
{
}

static void script_end_loan(struct source *source UNUSED, uint32_t pid)
{
    if (script.borrower_pid == pid)
        script.borrower_pid = 0;
}

static uint64_t script_mark(struct source *source UNUSED)
{
    return script.steps.count;
}

static void script_deliver_call(struct scripted_attachment *attachment, struct step *step)
{
    step->call.event.tid = step->pid;
    step->call.event.time_ns = clock_now_ns();
    if (step->pc) {
        uint32_t frames[] = {address_space_rule(attachment->request.space, step->pc).frame, 0};

        call_stack_attach(script.options.stacks, frames, frames[0] ? 2 : 1, &step->call.event);
    }
    script.host.event(attachment->request.process, &step->call);
}

static bool script_has_delivered(struct source *source UNUSED, uint64_t mark)
{
    return script.delivered >= mark;
}

static bool script_deliver(struct source *source, uint64_t mark, bool is_patient UNUSED)
{
    if (script.delivered >= mark)
        return false;

    struct step *step = &script.steps.items[script.delivered++];
    struct scripted_attachment *attachment = script_attachment(step->pid);
    step->lifecycle.pid = step->pid;
    step->lifecycle.time_ns = clock_now_ns();
    if (step->kind == STEP_CALL && attachment) {
        script_deliver_call(attachment, step);
    } else if (step->kind == STEP_LIBRARIES && attachment) {
        script.host.libraries(script.host.context, attachment->request.process, &step->change);
    } else if (step->kind == STEP_FORK) {
        script_watch(source, step->pid);
        script.host.forked(script.host.context, &step->lifecycle);
    } else if (step->kind == STEP_EXEC) {
        script.host.execed(script.host.context, &step->lifecycle);
    } else if (step->kind == STEP_EXIT) {
        script_unwatch(source, step->pid);
        script.host.exited(script.host.context, &step->lifecycle);
    }
    return true;
}

static bool script_begin_sleep(struct source *source UNUSED)
{
    return false;
}

static struct source_figures script_figures(struct source *source UNUSED)
{
    return (struct source_figures){.lost_lifecycle_events = script.lost_lifecycle_events};
}

static void script_tidy(struct source *source UNUSED, bool is_finished UNUSED)
{
}

static void script_close(struct source *source)
{
    close(source->descriptor);
    VECTOR_FOR_EACH(step, &script.steps)
        vector_free(&step->change.libraries);
    VECTOR_FOR_EACH(each, &script.attachments) {
        vector_free(&(*each)->objects);
        word_map_free(&(*each)->rules);
        free(*each);
    }
    vector_free(&script.steps);
    vector_free(&script.attachments);
    word_map_free(&script.watched);
}

static uint32_t script_find_hold(struct holds *holds UNUSED, int signal UNUSED)
{
    return 0;
}

static void script_forbid_sigstop(struct holds *holds UNUSED)
{
}

/* The operations that are left out here serve ptrace and pauses, which no script leads to. */
static struct source *script_open(const struct source_options *options,
                                  const struct source_host *host, struct error *error UNUSED)
{
    static const struct source_operations operations = {
        .watch = script_watch,
        .unwatch = script_unwatch,
        .is_watching = script_is_watching,
        .watch_anchor = script_watch_anchor,
        .attach = script_attach,
        .end_loan = script_end_loan,
        .mark = script_mark,
        .deliver = script_deliver,
        .has_delivered = script_has_delivered,
        .begin_sleep = script_begin_sleep,
        .figures = script_figures,
        .tidy = script_tidy,
        .close = script_close,
    };
    static struct holds holds = {.find = script_find_hold, .forbid_sigstop = script_forbid_sigstop};

    script = (struct script){.source = {&operations, eventfd(0, EFD_CLOEXEC), &holds},
                             .options = *options,
                             .host = *host};
    return &script.source;
}
