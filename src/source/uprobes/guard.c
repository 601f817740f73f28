#include "source/uprobes/guard.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdatomic.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/shortage.h"

enum {
    TIMER_PERIOD_NS = 200000,
    THREADS_AT_ONCE = 256,
};

struct guard {
    struct pause_guard interface;
    struct pause_programs programs;
    volatile struct wire_pause *shared;
    struct bpf_link *call_ends;
    struct bpf_link *survey;
    int idle_timer;
    VECTOR(int) timers;
};

static int open_timer(uint32_t tid)
{
    struct perf_event_attr attributes = {.type = PERF_TYPE_SOFTWARE,
                                         .size = sizeof(attributes),
                                         .config = PERF_COUNT_SW_CPU_CLOCK,
                                         .sample_period = TIMER_PERIOD_NS,
                                         .disabled = true};

    return (int)syscall(SYS_perf_event_open, &attributes, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
}

static void choose(struct pause_guard *interface, uint32_t pid, bool has_glibc)
{
    struct guard *guard = (struct guard *)interface;

    guard->shared->surveyed_pid = pid;
    guard->shared->has_glibc = has_glibc;
}

static bool survey(struct pause_guard *interface, thread_survey *threads)
{
    struct guard *guard = (struct guard *)interface;
    AUTO_CLOSE int output = bpf_iter_create(bpf_link__fd(guard->survey));
    ssize_t length = -1;

    threads->count = 0;
    while (output >= 0) {
        vector_reserve(threads, threads->count + THREADS_AT_ONCE);
        length = read(output, threads->items + threads->count,
                      THREADS_AT_ONCE * sizeof(threads->items[0]));
        if (length <= 0)
            break;
        threads->count += (size_t)length / sizeof(threads->items[0]);
    }
    return length == 0;
}

static void arm(struct pause_guard *interface, const thread_survey *threads)
{
    struct guard *guard = (struct guard *)interface;

    guard->shared->kernel_pid = threads->count ? threads->items[0].kernel_pid : 0;
    atomic_thread_fence(memory_order_seq_cst);
}

static bool add_timer(struct pause_guard *interface, uint32_t tid)
{
    struct guard *guard = (struct guard *)interface;
    int timer = open_timer(tid);

    if (timer < 0)
        return false;
    vector_push(&guard->timers, timer);
    return ioctl(timer, PERF_EVENT_IOC_SET_BPF, bpf_program__fd(guard->programs.on_timer)) == 0 &&
           ioctl(timer, PERF_EVENT_IOC_ENABLE, 0) == 0;
}

static void disarm(struct pause_guard *interface)
{
    struct guard *guard = (struct guard *)interface;

    guard->shared->kernel_pid = 0;
    VECTOR_FOR_EACH(timer, &guard->timers)
        close(*timer);
    vector_free(&guard->timers);
}

static uint32_t count_escapes(const struct pause_guard *interface)
{
    const struct guard *guard = (const struct guard *)interface;

    __atomic_thread_fence(__ATOMIC_ACQUIRE); /* the reads of the process come first */
    return guard->shared->escapes;
}

static void close_guard(struct pause_guard *interface)
{
    struct guard *guard = (struct guard *)interface;

    disarm(interface);
    bpf_link__destroy(guard->call_ends);
    bpf_link__destroy(guard->survey);
    cleanup_descriptor(&guard->idle_timer);
    free(guard);
}

struct pause_guard *guard_open(struct programs *programs, struct error *error)
{
    struct guard *guard = memory_zeroed(1, sizeof(*guard));

    guard->interface = (struct pause_guard){choose, survey,        arm,         add_timer,
                                            disarm, count_escapes, close_guard, false};
    guard->programs = programs_for_pauses(programs);
    guard->shared = &programs->shared->pause;
    /* The machine's first such timer waits for all CPUs, which must not happen inside the pause. */
    guard->idle_timer = open_timer(0);
    guard->survey = bpf_program__attach_iter(guard->programs.survey_thread, NULL);
    guard->call_ends = guard->survey ? bpf_program__attach(guard->programs.on_call_end) : NULL;
    if (guard->call_ends)
        return &guard->interface;
    if (errno == EMFILE)
        error_set_cause(error, errno, SHORTAGE_WORDS);
    else
        error_set_cause(error, errno, "the kernel refuses the programs of a pause: %s",
                        strerror(errno));
    close_guard(&guard->interface);
    return NULL;
}

bool guard_survey_once(struct programs *programs, uint32_t pid, thread_survey *threads)
{
    struct guard guard = {
        .shared = &programs->shared->pause,
        .survey = bpf_program__attach_iter(programs_for_pauses(programs).survey_thread, NULL)};

    choose(&guard.interface, pid, false);

    bool is_whole = guard.survey && survey(&guard.interface, threads);
    bpf_link__destroy(guard.survey);
    return is_whole;
}
