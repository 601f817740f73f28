#include "source/bare/bare.h"

#include <signal.h>

#include "base/clock.h"
#include "control/proc_guard.h"
#include "source/bare/watched.h"

#define UNUSED __attribute__((unused))

struct bare {
    struct source source;
    struct source_host host;
    struct watched watched;
    size_t delivered; /* of the reports */
    uint32_t command_pid;
    _Atomic uint64_t signalled_ns[NSIG];
};

/* The gate takes its place. */
static const uint32_t no_loader_changes;

static struct bare *self(struct source *source)
{
    return (struct bare *)source;
}

static void configure(struct attachment *attachment UNUSED,
                      struct attachment_settings settings UNUSED)
{
}

static bool add_module(struct attachment *attachment UNUSED, const struct module *module UNUSED,
                       unsigned groups UNUSED, struct error *error UNUSED)
{
    return true;
}

static void drop_groups(struct attachment *attachment UNUSED, const struct object *object UNUSED,
                        unsigned groups UNUSED)
{
}

/* A child of vfork passes its parent's gate. */
static bool lend(struct attachment *attachment UNUSED, uint32_t pid UNUSED, bool is_waiting UNUSED)
{
    return true;
}

struct bare_attachment {
    struct attachment attachment;
    uint32_t pid;
};

static enum anchor_change change_anchor(struct attachment *attachment, uint32_t *anchor)
{
    *anchor = proc_find_thread(((struct bare_attachment *)attachment)->pid, *anchor) ?: *anchor;
    return ANCHOR_KEPT;
}

static struct attachment_status status(const struct attachment *attachment UNUSED)
{
    return (struct attachment_status){.follows_loader = true};
}

static void do_nothing(struct attachment *attachment UNUSED)
{
}

static void detach(struct attachment *attachment)
{
    free(attachment);
}

static struct attachment *attach(struct source *source UNUSED, const struct attach_request *request,
                                 struct error *error UNUSED)
{
    static const struct attachment_operations operations = {.configure = configure,
                                                            .add_module = add_module,
                                                            .drop_groups = drop_groups,
                                                            .lend = lend,
                                                            .change_anchor = change_anchor,
                                                            .status = status,
                                                            .allow_exit = do_nothing,
                                                            .silence = do_nothing,
                                                            .detach = detach};
    struct bare_attachment *attached = memory_zeroed(1, sizeof(*attached));

    *attached = (struct bare_attachment){{&operations}, request->pid};
    request->space->loader_changes = &no_loader_changes;
    return &attached->attachment;
}

static bool watch(struct source *source, uint32_t pid)
{
    return watched_add(&self(source)->watched, pid);
}

static void unwatch(struct source *source, uint32_t pid)
{
    watched_remove(&self(source)->watched, pid);
}

static bool is_watching(struct source *source, uint32_t pid)
{
    return watched_has(&self(source)->watched, pid);
}

static void watch_anchor(struct source *source UNUSED, uint32_t pid UNUSED, uint32_t tid UNUSED)
{
}

static void watch_signals(struct source *source, uint32_t pid)
{
    self(source)->command_pid = pid;
}

/* A signal shows as it is delivered to a tracee, and while it is pending. */
static uint64_t signalled_ns(struct source *source, int signal)
{
    if (proc_has_pending_signal(self(source)->command_pid, signal))
        return clock_now_ns();
    return self(source)->signalled_ns[signal];
}

static void note_stop(struct source *source, const struct tracee_stop *stop)
{
    struct bare *bare = self(source);

    if (stop->signal > 0 && stop->signal < NSIG &&
        tgkill((pid_t)bare->command_pid, (pid_t)stop->tid, 0) == 0)
        bare->signalled_ns[stop->signal] = clock_now_ns();
    watched_note_stop(&bare->watched, stop);
}

static void end_loan(struct source *source UNUSED, uint32_t pid UNUSED)
{
}

static bool keeps_object(struct source *source UNUSED, const struct object *object UNUSED)
{
    return false;
}

static void forget_object(struct source *source UNUSED, const struct object *object UNUSED)
{
}

static uint64_t mark(struct source *source UNUSED)
{
    return 0;
}

static bool deliver(struct source *source, uint64_t until UNUSED, bool is_patient UNUSED)
{
    struct bare *bare = self(source);
    const struct source_host *host = &bare->host;

    if (bare->delivered == bare->watched.reports.count) {
        bare->delivered = bare->watched.reports.count = 0;
        return false;
    }

    struct life_report *waiting = &bare->watched.reports.items[bare->delivered++];
    struct life_report report = *waiting;
    waiting->comm = NULL;
    report.event.comm = report.comm ?: "";
    (report.change == LIFE_FORKED   ? host->forked
     : report.change == LIFE_EXECED ? host->execed
                                    : host->exited)(host->context, &report.event);
    free(report.comm);
    return true;
}

static bool has_delivered(struct source *source, uint64_t until UNUSED)
{
    return !self(source)->watched.reports.count;
}

static bool begin_sleep(struct source *source)
{
    return has_delivered(source, 0);
}

static void rest(struct source *source UNUSED)
{
}

static struct pause_guard *open_pause_guard(struct source *source UNUSED,
                                            struct error *error UNUSED)
{
    return proc_guard_open();
}

static struct source_figures figures(struct source *source UNUSED)
{
    return (struct source_figures){0};
}

static void tidy(struct source *source, bool is_finished)
{
    if (!is_finished)
        watched_poll(&self(source)->watched);
}

static void close_source(struct source *source)
{
    watched_free(&self(source)->watched);
    free(source);
}

struct source *bare_open(const struct source_options *options, const struct source_host *host,
                         struct error *error UNUSED)
{
    static const struct source_operations operations = {.watch = watch,
                                                        .unwatch = unwatch,
                                                        .is_watching = is_watching,
                                                        .watch_anchor = watch_anchor,
                                                        .watch_signals = watch_signals,
                                                        .signalled_ns = signalled_ns,
                                                        .note_stop = note_stop,
                                                        .attach = attach,
                                                        .end_loan = end_loan,
                                                        .keeps_object = keeps_object,
                                                        .forget_object = forget_object,
                                                        .mark = mark,
                                                        .deliver = deliver,
                                                        .has_delivered = has_delivered,
                                                        .begin_sleep = begin_sleep,
                                                        .end_sleep = rest,
                                                        .open_pause_guard = open_pause_guard,
                                                        .figures = figures,
                                                        .tidy = tidy,
                                                        .wait_until_detached = rest,
                                                        .close = close_source};
    struct bare *bare = memory_zeroed(1, sizeof(*bare));

    bare->source = (struct source){&operations, -1, &holds_none};
    bare->host = *host;
    bare->watched.follows = options->follow;
    return &bare->source;
}
