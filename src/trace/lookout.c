#include "trace/lookout.h"

#include <sys/param.h>

#include "base/clock.h"

enum {
    REST_PER_LOOK = 50, /* as a multiple of the time that it has taken */
    BUSY_PERIOD_MS = 250,
    QUIET_PERIOD_MS = 5000,
    NOTABLE_CHANGE = 256 << 10,
    SNAPSHOT_MS = 20, /* that events may wait for all of a snapshot's looks */
    FINISH_MS = 100,  /* the same for the removal of the probes */
    STACK_BYTES = 512 << 10,
    LAST_LOOKS_MS = 3000,
    LAST_WALK_MS = 5000,
};

static const _Atomic bool never;

static bool has_changed(const struct traced_process *process)
{
    uint64_t now = ledger_heap_state(process->ledger).resident_bytes;
    uint64_t then = process->looks.resident_bytes;

    return MAX(now, then) - MIN(now, then) >= NOTABLE_CHANGE;
}

static bool is_due(const struct lookout *lookout, const struct traced_process *process,
                   uint64_t time_ns)
{
    uint64_t last_ns = MAX(process->looks.offered_ns, process->facts->start_ns);

    if (process->looks.is_under_way)
        return false;
    if (traced_process_awaits_first_look(process) && !process->looks.offered_ns)
        return true;
    return clock_now_ns() >= lookout->rest_until_ns &&
           time_ns >=
               last_ns + (has_changed(process) ? BUSY_PERIOD_MS : QUIET_PERIOD_MS) * MILLISECOND_NS;
}

/* Before a process has had a look, its size must tell how long one takes. */
static bool is_quick(const struct lookout *lookout, const struct traced_process *process,
                     enum look_occasion occasion)
{
    enum {
        NS_PER_KIB = 500,
        NS_PER_BLOCK = 50
    };
    struct heap_state heap = ledger_heap_state(process->ledger);
    uint64_t cost_ns = lookout->round_cost_ns +
                       (process->looks.cost_ns ?: heap.resident_bytes / 1024 * NS_PER_KIB);

    if (occasion == LOOK_AT_FINISH)
        return cost_ns + heap.blocks * NS_PER_BLOCK <= FINISH_MS * MILLISECOND_NS;
    return cost_ns <= SNAPSHOT_MS * MILLISECOND_NS;
}

static struct look_job begin_job(struct traced_process *process, const struct look_offer *offer,
                                 uint64_t time_ns)
{
    process->looks.offered_ns = time_ns;
    process->looks.resident_bytes = ledger_heap_state(process->ledger).resident_bytes;
    return look_job_prepare(process, offer, time_ns);
}

static void look_for_snapshot(struct lookout *lookout, struct look_job job)
{
    look_job_run(&job, &never, UINT64_C(2) * SNAPSHOT_MS * MILLISECOND_NS);
    lookout->round_cost_ns += job.cost_ns;
    /* One that was cut short would replace a whole one. */
    if (job.look.is_late)
        look_free(&job.look);
    look_job_conclude(&job);
}

static void look_at_last(struct lookout *lookout, struct look_job job)
{
    look_job_add_blocks(&job);
    look_job_run(&job, &never, LAST_WALK_MS * MILLISECOND_NS);
    lookout->round_cost_ns += job.cost_ns;
    job.process->looks.is_over = true;
    look_job_conclude(&job);
}

void lookout_take_offer(struct lookout *lookout, struct traced_process *process,
                        const struct look_offer *offer, uint64_t time_ns)
{
    if (offer->occasion == LOOK_AT_FINISH)
        traced_process_stop_clock(process, time_ns);
    if (process->looks.is_over)
        return;
    if (offer->occasion == LOOK_AT_EXIT ||
        (offer->occasion == LOOK_AT_FINISH && is_quick(lookout, process, offer->occasion))) {
        look_at_last(lookout, begin_job(process, offer, time_ns));
    } else if (offer->occasion == LOOK_AT_FINISH) {
        vector_push(&lookout->last, begin_job(process, offer, time_ns));
    } else if (offer->occasion == LOOK_FOR_SNAPSHOT &&
               is_quick(lookout, process, offer->occasion)) {
        look_for_snapshot(lookout, begin_job(process, offer, time_ns));
    } else if (is_due(lookout, process, time_ns)) {
        process->looks.is_under_way = true;
        vector_push(&lookout->waiting, begin_job(process, offer, time_ns));
    }
}

static void disown(look_jobs *jobs, const struct traced_process *process)
{
    VECTOR_FOR_EACH(job, jobs) {
        if (job->process == process)
            job->process = NULL;
    }
}

void lookout_forget(struct lookout *lookout, const struct traced_process *process)
{
    disown(&lookout->waiting, process);
    disown(&lookout->running, process);
    disown(&lookout->last, process);
}

static void *run_jobs(void *argument)
{
    struct lookout *lookout = argument;

    VECTOR_FOR_EACH(job, &lookout->running) {
        if (!lookout->is_cancelled)
            look_job_run(job, &lookout->is_cancelled, 0);
    }
    return NULL;
}

/* A stack of the usual size would count against `ulimit -d` and `ulimit -v` for nothing. */
static bool start_thread(struct lookout *lookout)
{
    pthread_attr_t attributes;

    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);

    bool has_started = pthread_create(&lookout->thread, &attributes, run_jobs, lookout) == 0;

    pthread_attr_destroy(&attributes);
    return has_started;
}

static uint64_t conclude_all(look_jobs *jobs)
{
    uint64_t cost_ns = 0;

    VECTOR_FOR_EACH(job, jobs) {
        cost_ns += job->cost_ns;
        look_job_conclude(job);
    }
    vector_free(jobs);
    return cost_ns;
}

/*
 * A look may be of the program that the process has just replaced itself with. So results wait for
 * one more round of events, which would tell of that.
 */
void lookout_step(struct lookout *lookout)
{
    lookout->round_cost_ns = 0;
    if (lookout->has_thread) {
        lookout->has_thread = pthread_tryjoin_np(lookout->thread, NULL) != 0;
        return;
    }
    if (lookout->running.count)
        lookout->rest_until_ns = clock_now_ns() + REST_PER_LOOK * conclude_all(&lookout->running);
    if (lookout->waiting.count) {
        lookout->running = lookout->waiting;
        lookout->waiting = (look_jobs){0};
        lookout->has_thread = start_thread(lookout);
    }
}

void lookout_finish(struct lookout *lookout)
{
    uint64_t end_ns = clock_now_ns() + LAST_LOOKS_MS * MILLISECOND_NS;

    lookout->is_cancelled = true;
    if (lookout->has_thread)
        pthread_join(lookout->thread, NULL);
    lookout->has_thread = false;
    conclude_all(&lookout->running);
    conclude_all(&lookout->waiting);
    VECTOR_FOR_EACH(job, &lookout->last) {
        if (job->process && clock_now_ns() < end_ns)
            look_at_last(lookout, *job);
        else
            look_job_conclude(job);
    }
    vector_free(&lookout->last);
}
