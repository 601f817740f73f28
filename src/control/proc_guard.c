#include "control/proc_guard.h"

#include <unistd.h>

#include "arch/threads.h"
#include "control/user_timer.h"

enum {
    KERNELS_WORKER = 0x10 | 0x4000, /* PF_IO_WORKER and PF_USER_WORKER */
};

struct proc_guard {
    struct pause_guard interface;
    uint32_t pid;
    VECTOR(int) timers;
};

static void choose(struct pause_guard *guard, uint32_t pid, bool has_glibc __attribute__((unused)))
{
    ((struct proc_guard *)guard)->pid = pid;
}

static struct wire_thread survey_thread(uint32_t tid)
{
    struct wire_thread thread = {.tid = tid, .state = WIRE_THREAD_RUNNING, .call = -1};
    struct proc_status status;
    struct proc_call call;

    if (!proc_read_status(tid, &status) || !status.has_memory ||
        (status.state != 't' && (proc_read_figure(tid, PROC_FLAGS) & KERNELS_WORKER))) {
        thread.state = WIRE_THREAD_ABSENT;
    } else if (status.state == 't' || status.state == 'T') {
        thread.state = WIRE_THREAD_STOPPED;
    } else if (status.state != 'R' && proc_read_call(tid, &call)) {
        thread.state = WIRE_THREAD_WAITING;
        thread.call = call.number;
        thread.sleeps = status.sleeps;
        if (ARCH_CALL_NUMBER_SET != 0)
            memcpy(thread.registers, call.arguments, sizeof(call.arguments));
    }
    return thread;
}

static bool survey(struct pause_guard *guard, thread_survey *threads)
{
    number_list tids = proc_list_numbers(((struct proc_guard *)guard)->pid, "task");

    threads->count = 0;
    VECTOR_FOR_EACH(tid, &tids)
        vector_push(threads, survey_thread(*tid));
    vector_free(&tids);
    return true;
}

static void arm(struct pause_guard *guard __attribute__((unused)),
                const thread_survey *threads __attribute__((unused)))
{
}

static bool add_timer(struct pause_guard *guard, uint32_t tid)
{
    struct proc_status status;
    int signal = proc_read_status(tid, &status) ? user_timer_signal(&status) : 0;
    int timer = signal ? user_timer_start(tid, signal) : -1;

    if (timer >= 0)
        vector_push(&((struct proc_guard *)guard)->timers, timer);
    return timer >= 0;
}

static void disarm(struct pause_guard *interface)
{
    struct proc_guard *guard = (struct proc_guard *)interface;

    VECTOR_FOR_EACH(timer, &guard->timers)
        close(*timer);
    vector_free(&guard->timers);
}

static uint32_t count_escapes(const struct pause_guard *guard __attribute__((unused)))
{
    return 0;
}

static void close_guard(struct pause_guard *guard)
{
    disarm(guard);
    free(guard);
}

struct pause_guard *proc_guard_open(void)
{
    struct proc_guard *guard = memory_zeroed(1, sizeof(*guard));

    guard->interface = (struct pause_guard){
        choose, survey, arm, add_timer, disarm, count_escapes, close_guard, .cannot_hold = true};
    return &guard->interface;
}
