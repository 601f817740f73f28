#include "control/pause.h"

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "control/supervisor.h"

enum {
    PATIENCE_MS = 1000, /* for the threads to come to a standstill */
    POLL_NS = 100000,
    CHECK_MS = 2,
    REAP_MS = 50,
    WATCHDOG_MS = 200,
};

/*
 * ptrace can detach only from a thread that has stopped, but when a tracer ends, the kernel lets go
 * of all its threads as they are. So a thread of its own, the keeper, is the tracer for one pause.
 */
struct pause {
    struct pause_request request;
    struct stilling stilling;
    _Atomic enum pause_state state;
    _Atomic uint64_t next_check_ns;
    uint64_t start_ns;
    uint64_t end_ns;
    bool has_watchdog;
    timer_t watchdog;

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
    enum pause_state holds = PAUSE_HOLDS;

    atomic_compare_exchange_strong(&pause->state, &holds, failure);
}

/* A stopped memtrace would keep the process paused, so the kernel is told to continue it. */
static void wind_watchdog(struct pause *pause)
{
    struct timespec delay = as_timespec(WATCHDOG_MS * MILLISECOND_NS);

    if (pause->has_watchdog)
        timer_settime(pause->watchdog, 0, &(struct itimerspec){delay, delay}, NULL);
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
    wind_watchdog(pause);
    if (interruptions_so_far(request->interruptions) > request->known_interruptions)
        fail(pause, PAUSE_INTERRUPTED);
}

enum pause_state pause_check(struct pause *pause)
{
    struct pause_guard *guard = pause->request.guard;

    check_time(pause);
    if (guard && pause_guard_escapes(guard) != pause->stilling.escapes)
        fail(pause, PAUSE_ESCAPED);
    return pause->state;
}

static void settle(struct pause *pause)
{
    for (int steps = 0; pause->state == PAUSE_HOLDS && !stilling_step(&pause->stilling); steps++) {
        check_time(pause);
        if (pause->stilling.refusal)
            fail(pause, PAUSE_REFUSED);
        if (pause->stilling.has_borrower)
            fail(pause, PAUSE_LENT);
        if (clock_now_ns() - pause->start_ns > PATIENCE_MS * MILLISECOND_NS)
            fail(pause, PAUSE_STUCK);
        if (steps)
            clock_sleep_ns(POLL_NS);
    }
}

/* The reader may hang in a page fault, so the keeper checks for itself. */
static void *keep(void *argument)
{
    struct pause *pause = argument;

    pause->keeper_tid = gettid();
    settle(pause);
    sem_post(&pause->settled);
    while (pause_check(pause) == PAUSE_HOLDS && !wait_for(&pause->done, CHECK_MS))
        continue;
    stilling_end(&pause->stilling);
    VECTOR_FOR_EACH(thread, &pause->stilling.threads)
        supervisor_drop_hold(pause->request.programs, thread->tid);
    pause->end_ns = clock_now_ns();
    return NULL;
}

struct pause *pause_begin(const struct pause_request *request)
{
    struct pause *pause = memory_zeroed(1, sizeof(*pause));
    struct sigevent continuation = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGCONT};

    pause->request = *request;
    pause->stilling = (struct stilling){request->pid, request->guard, request->is_tracer,
                                        request->insists, .refusal = 0};
    if (request->guard)
        pause_guard_choose(request->guard, request->pid, request->has_glibc);
    if (request->guard || !request->is_tracer)
        pause->has_watchdog = timer_create(CLOCK_MONOTONIC, &continuation, &pause->watchdog) == 0;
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
        stilling_end(&pause->stilling);
        /* A thread that has run since the ring was read may be held for another reason. */
        VECTOR_FOR_EACH(thread, &pause->stilling.threads) {
            if (resumes && (thread->is_stopped || pause->state == PAUSE_HOLDS))
                supervisor_resume_if_idle(pause->request.programs, thread->tid);
        }
        pause->end_ns = clock_now_ns();
    }
    if (pause->has_watchdog)
        timer_delete(pause->watchdog);

    uint64_t length_ns = pause->end_ns - pause->start_ns;
    stilling_free(&pause->stilling);
    free(pause);
    return length_ns;
}

struct stilling *pause_threads(struct pause *pause)
{
    return &pause->stilling;
}
