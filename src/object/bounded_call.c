#include "object/bounded_call.h"

#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"

/*
 * Periods are of the thread's CPU time, so a busy machine changes no result. A file can have any
 * number of hostile inputs, so the period shrinks once a few calls have run out of time.
 */
enum {
    PERIOD_MS = 200,
    SHORT_PERIOD_MS = 5,
    TOLERATED_OVERRUNS = 8,
};

struct call {
    bounded_work *work;
    void *context;
    sigjmp_buf way_out;
    volatile sig_atomic_t is_late;
    bool has_ended;
};

static __thread struct call *volatile current;
static _Atomic unsigned overruns;

void bounded_call_give_up(void)
{
    struct call *call = current;

    current = NULL;
    siglongjmp(call->way_out, 1);
}

void bounded_call_check(void)
{
    if (current->is_late)
        bounded_call_give_up();
}

static void on_period(int signal __attribute__((unused)))
{
    if (!current)
        return;
    bounded_call_check();
    current->is_late = true;
}

static void install_handler(void)
{
    sigaction(SIGRTMIN, &(struct sigaction){.sa_handler = on_period, .sa_flags = SA_RESTART}, NULL);
}

static bool start_timer(timer_t *timer)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    long milliseconds = overruns < TOLERATED_OVERRUNS ? PERIOD_MS : SHORT_PERIOD_MS;
    struct timespec period = {.tv_nsec = milliseconds * (long)MILLISECOND_NS};
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGRTMIN};

    /* Older headers have no public name for this member. */
    event._sigev_un._tid = gettid();
    pthread_once(&once, install_handler);
    if (timer_create(CLOCK_THREAD_CPUTIME_ID, &event, timer) != 0)
        return false;
    timer_settime(*timer, 0, &(struct itimerspec){period, period}, NULL);
    return true;
}

static void run_until_abandoned(struct call *call)
{
    if (sigsetjmp(call->way_out, false))
        return;
    current = call;
    call->work(call->context);
    current = NULL;
    call->has_ended = true;
}

static void *run(void *context)
{
    struct call *call = context;
    sigset_t timer_signal;
    sigset_t before;
    timer_t timer;

    if (!start_timer(&timer))
        return NULL;
    sigemptyset(&timer_signal);
    sigaddset(&timer_signal, SIGRTMIN);
    pthread_sigmask(SIG_UNBLOCK, &timer_signal, &before);
    run_until_abandoned(call);
    timer_delete(timer);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    overruns += call->is_late;
    return NULL;
}

static void run_on_own_stack(struct call *call, size_t stack_bytes)
{
    pthread_attr_t attributes;
    pthread_t thread;

    pthread_attr_init(&attributes);
    if (pthread_attr_setstacksize(&attributes, stack_bytes) == 0 &&
        pthread_create(&thread, &attributes, run, call) == 0)
        pthread_join(thread, NULL);
    pthread_attr_destroy(&attributes);
}

bool bounded_call(bounded_work *work, void *context, size_t stack_bytes)
{
    struct call call = {.work = work, .context = context};

    if (stack_bytes)
        run_on_own_stack(&call, stack_bytes);
    else
        run(&call);
    return call.has_ended;
}
