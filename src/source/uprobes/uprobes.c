#include "source/uprobes/uprobes.h"

#include "source/uprobes/guard.h"
#include "source/uprobes/hold_notes.h"
#include "source/uprobes/machine.h"
#include "source/uprobes/records.h"
#include "source/uprobes/trap_cost.h"

/* A malloc takes two traps and a free takes one. */
static const double traps_per_call = 1.5;

struct uprobes {
    struct source source;
    struct programs *programs;
    struct hold_notes holds;
    struct attachments attachments;
    struct records records;
};

static struct uprobes *self(struct source *source)
{
    return (struct uprobes *)source;
}

static bool watch(struct source *source, uint32_t pid)
{
    return programs_watch(self(source)->programs, pid);
}

static void unwatch(struct source *source, uint32_t pid)
{
    programs_unwatch(self(source)->programs, pid);
}

static bool is_watching(struct source *source, uint32_t pid)
{
    return programs_is_watching(self(source)->programs, pid);
}

static void watch_anchor(struct source *source, uint32_t pid, uint32_t tid)
{
    programs_set_anchor(self(source)->programs, pid, tid);
}

static void watch_signals(struct source *source, uint32_t pid)
{
    self(source)->programs->shared->command_pid = pid;
}

static uint64_t signalled_ns(struct source *source, int signal)
{
    return signal < WIRE_SIGNAL_COUNT ? self(source)->programs->shared->command_signalled_ns[signal]
                                      : 0;
}

static struct attachment *attach(struct source *source, const struct attach_request *request,
                                 struct error *error)
{
    return attachments_add(&self(source)->attachments, request, error);
}

static void end_loan(struct source *source, uint32_t borrower_pid)
{
    attachments_end_loan(&self(source)->attachments, borrower_pid);
}

static bool keeps_object(struct source *source, const struct object *object)
{
    return sharing_has_object(&self(source)->attachments.sharing, object);
}

static void forget_object(struct source *source, const struct object *object)
{
    attachments_forget_object(&self(source)->attachments, object);
}

static uint64_t mark(struct source *source)
{
    return ring_mark(&self(source)->records.ring);
}

static bool deliver(struct source *source, uint64_t until, bool is_patient)
{
    return records_deliver(&self(source)->records, until, is_patient);
}

static bool has_delivered(struct source *source, uint64_t until)
{
    return self(source)->records.ring.position >= until;
}

static bool begin_sleep(struct source *source)
{
    const struct ring *ring = &self(source)->records.ring;
    struct programs *programs = self(source)->programs;

    if (ring_mark(ring) - ring->position > programs->settings.wake_level)
        return false;
    programs->shared->reader_asleep = true;
    return true;
}

static void end_sleep(struct source *source)
{
    self(source)->programs->shared->reader_asleep = false;
}

static struct pause_guard *open_pause_guard(struct source *source, struct error *error)
{
    return guard_open(self(source)->programs, error);
}

static bool survey(struct source *source, uint32_t pid, thread_survey *threads)
{
    return guard_survey_once(self(source)->programs, pid, threads);
}

static struct source_figures figures(struct source *source)
{
    const volatile struct wire_shared *shared = self(source)->programs->shared;

    return (struct source_figures){shared->lifecycle_drops, shared->trap_ns[0] * traps_per_call};
}

static void tidy(struct source *source, bool is_finished)
{
    sharing_tidy(&self(source)->attachments.sharing, is_finished);
}

static void wait_until_detached(struct source *source)
{
    attachments_wait(&self(source)->attachments);
}

static void close_source(struct source *source)
{
    struct uprobes *uprobes = self(source);

    attachments_free(&uprobes->attachments);
    records_free(&uprobes->records);
    programs_destroy(uprobes->programs);
    free(uprobes);
}

static const struct source_operations operations = {
    .watch = watch,
    .unwatch = unwatch,
    .is_watching = is_watching,
    .watch_anchor = watch_anchor,
    .watch_signals = watch_signals,
    .signalled_ns = signalled_ns,
    .attach = attach,
    .end_loan = end_loan,
    .keeps_object = keeps_object,
    .forget_object = forget_object,
    .mark = mark,
    .deliver = deliver,
    .has_delivered = has_delivered,
    .begin_sleep = begin_sleep,
    .end_sleep = end_sleep,
    .open_pause_guard = open_pause_guard,
    .survey = survey,
    .figures = figures,
    .tidy = tidy,
    .wait_until_detached = wait_until_detached,
    .close = close_source,
};

struct source *uprobes_open(const struct source_options *options, const struct source_host *host,
                            struct error *error)
{
    struct programs_options wanted = {
        .ring_size = options->buffer_bytes,
        .multi_links = machine_has_multi_links(),
        .follow = options->follow,
        .can_hold = options->launches,
        .awaited_types = source_awaited_types(options->awaited_calls),
        .sample_interval = options->sample_interval,
    };
    struct programs *programs = programs_load(&wanted, error);

    if (!programs)
        return NULL;

    struct uprobes *uprobes = memory_zeroed(1, sizeof(*uprobes));
    uprobes->source =
        (struct source){&operations, programs->ring_descriptor, &uprobes->holds.interface};
    uprobes->programs = programs;
    uprobes->holds = hold_notes_of(programs);
    attachments_begin(&uprobes->attachments, programs);
    records_begin(&uprobes->records, options, host, &uprobes->attachments);
    if (!ring_open(&uprobes->records.ring, programs->ring_descriptor, options->buffer_bytes,
                   error)) {
        close_source(&uprobes->source);
        return NULL;
    }
    if (options->expects_crowds)
        sharing_enable(&uprobes->attachments.sharing);
    trap_cost_measure(programs, uprobes->attachments.closer);
    return &uprobes->source;
}
