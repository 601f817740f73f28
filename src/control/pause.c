#include "control/pause.h"

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/units.h"
#include "control/ptrace_advice.h"
#include "control/standstill.h"
#include "control/supervisor.h"
#include "control/watchdog.h"

enum {
    PATIENCE_MS = 1000, /* for the threads to come to a standstill */
    POLL_NS = 100000,
    CHECK_MS = 2,
    REAP_MS = 50,
};

/*
 * ptrace can detach only from a thread that has stopped, but when a tracer ends, the kernel lets go
 * of all its threads as they are. So a thread of its own, the keeper, is the tracer for one pause.
 */
struct pause {
    struct pause_request request;
    struct standstill standstill;
    _Atomic enum pause_state state;
    _Atomic uint64_t next_check_ns;
    uint64_t start_ns;
    uint64_t end_ns;
    struct watchdog watchdog;

    bool has_keeper;
    pthread_t keeper;
    pid_t keeper_tid;
    sem_t settled;
    sem_t done;
};

static struct timespec as_timespec(uint64_t time_ns)
{
    return (struct timespec){(time_t)(time_ns / SECOND_NS), (long)(time_ns % SECOND_NS)};
}

static bool wait_for(sem_t *news, uint64_t milliseconds)
{
    struct timespec end = as_timespec(clock_now_ns() + milliseconds * MILLISECOND_NS);

    return sem_clockwait(news, CLOCK_MONOTONIC, &end) == 0;
}

/* The first failure is the one that counts. */
static void fail(struct pause *pause, enum pause_state failure)
{
    enum pause_state expected = PAUSE_IN_EFFECT;

    atomic_compare_exchange_strong(&pause->state, &expected, failure);
}

static void check_time(struct pause *pause)
{
    const struct pause_request *request = &pause->request;
    uint64_t now_ns = clock_now_ns();

    if (request->limit_ns && request->spent_ns + now_ns - pause->start_ns > request->limit_ns)
        fail(pause, PAUSE_TOO_LONG);
    if (now_ns < pause->next_check_ns)
        return;
    pause->next_check_ns = now_ns + CHECK_MS * MILLISECOND_NS;
    watchdog_wind(&pause->watchdog);
    if (interruptions_so_far(request->interruptions) > request->known_interruptions)
        fail(pause, PAUSE_INTERRUPTED);
}

enum pause_state pause_check(struct pause *pause)
{
    struct pause_guard *guard = pause->request.guard;

    check_time(pause);
    if (guard && guard->escapes(guard) != pause->standstill.escapes)
        fail(pause, PAUSE_ESCAPED);
    return pause->state;
}

bool pause_confirm(struct pause *pause, struct error *error)
{
    switch (pause_check(pause)) {
    case PAUSE_IN_EFFECT:
        return true;
    case PAUSE_REFUSED:
        return error_set(error, "ptrace was refused; %s",
                         ptrace_advice(false, "detach any debugger from it"));
    case PAUSE_STUCK:
        return error_set(error, "a thread did not stop in time, so all were resumed");
    case PAUSE_ESCAPED:
        return error_set(error,
                         "a thread that blocks or catches all signals would not stay paused");
    case PAUSE_LENT:
        return error_set(error, "a child of vfork was running in its memory");
    case PAUSE_TOO_LONG:
        return error_set(error, "the pause was given up after %s; allow more with --max-pause",
                         format_duration(pause->request.limit_ns).text);
    default:
        return error_set(error, PAUSE_INTERRUPTED_WORDS);
    }
}

static void settle(struct pause *pause)
{
    for (int steps = 0; pause->state == PAUSE_IN_EFFECT && !standstill_step(&pause->standstill);
         steps++) {
        check_time(pause);
        if (pause->standstill.is_refused)
            fail(pause, PAUSE_REFUSED);
        if (pause->standstill.has_borrower)
            fail(pause, PAUSE_LENT);
        if (clock_now_ns() - pause->start_ns > PATIENCE_MS * MILLISECOND_NS)
            fail(pause, PAUSE_STUCK);
        if (steps)
            clock_sleep_ns(POLL_NS);
    }
}

/*
 * The thread that reads the memory may hang in a page fault, so the keeper checks the limits too.
 */
static void *keep(void *argument)
{
    struct pause *pause = argument;

    pause->keeper_tid = gettid();
    settle(pause);
    sem_post(&pause->settled);
    while (pause_check(pause) == PAUSE_IN_EFFECT && !wait_for(&pause->done, CHECK_MS))
        continue;
    standstill_end(&pause->standstill);
    VECTOR_FOR_EACH(thread, &pause->standstill.threads)
        supervisor_drop_hold(pause->request.holds, thread->state.tid);
    pause->end_ns = clock_now_ns();
    return NULL;
}

struct pause *pause_begin(const struct pause_request *request)
{
    struct pause *pause = memory_zeroed(1, sizeof(*pause));

    pause->request = *request;
    pause->standstill = (struct standstill){request->pid, request->guard, request->is_tracer,
                                            request->insists, .is_refused = false};
    if (request->guard)
        request->guard->choose(request->guard, request->pid, request->has_glibc);
    if (request->guard || !request->is_tracer)
        pause->watchdog = watchdog_set();
    pause->start_ns = clock_now_ns();
    check_time(pause);
    if (request->is_tracer) {
        settle(pause);
        return pause;
    }
    sem_init(&pause->settled, false, 0);
    sem_init(&pause->done, false, 0);
    pause->has_keeper = pthread_create(&pause->keeper, NULL, keep, pause) == 0;
    if (!pause->has_keeper)
        fail(pause, PAUSE_REFUSED);
    while (pause->has_keeper && !wait_for(&pause->settled, REAP_MS))
        supervisor_reap_threads(request->pid);
    return pause;
}

uint64_t pause_end(struct pause *pause, bool resumes)
{
    if (pause->has_keeper) {
        sem_post(&pause->done);
        pthread_join(pause->keeper, NULL);
        /* The join returns a little before the kernel has let go. */
        while (tgkill(getpid(), pause->keeper_tid, 0) == 0)
            clock_sleep_ns(POLL_NS);
    } else {
        standstill_end(&pause->standstill);
        /* A thread that has run since the events were drained may be held for another reason. */
        VECTOR_FOR_EACH(thread, &pause->standstill.threads) {
            if (resumes && (thread->is_stopped || pause->state == PAUSE_IN_EFFECT))
                supervisor_resume_if_idle(pause->request.holds, thread->state.tid);
        }
        pause->end_ns = clock_now_ns();
    }
    watchdog_remove(&pause->watchdog);

    uint64_t length_ns = pause->end_ns - pause->start_ns;
    standstill_free(&pause->standstill);
    free(pause);
    return length_ns;
}

thread_list pause_copy_threads(const struct pause *pause)
{
    thread_list threads = {0};

    VECTOR_FOR_EACH(thread, &pause->standstill.threads) {
        struct thread_state copy = thread->state;

        memset(&copy.registers, 0, sizeof(copy.registers));
        vector_append(&copy.registers, thread->state.registers.items,
                      thread->state.registers.count);
        vector_push(&threads, copy);
    }
    return threads;
}

bool pause_may_be_escaped(const struct pause *pause)
{
    return pause->standstill.may_escape;
}
