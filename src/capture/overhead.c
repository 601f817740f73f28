/* Watches what the probes cost each process: warns of much, and lets go at the limit. */
#include "base/clock.h"
#include "capture/state.h"

enum {
    WINDOW_MS = 350,
    WARNING_PERCENT = 25,
};

static void warn(struct capture *capture, const struct process *process, double percent)
{
    capture->warned_of_overhead = true;
    vector_push(&capture->notices,
                string_format("the probes cost %s (pid %u) about %.0f%% of a core; to cut that, %s"
                              "start it with LD_PRELOAD=libmemtrace-gate.so and %s, or set a limit "
                              "with --max-overhead or --duration",
                              process->facts->comm, process->pid, percent,
                              process->facts->sampler == SAMPLER_GATE ? "" : "re",
                              capture->options.sample_interval ? "give --sample a larger size"
                                                               : "use --sample"));
}

/* The share of a core, in percent, once a window has passed, and else 0. */
static double close_window(struct process *process, uint64_t now_ns)
{
    uint64_t cost_ns = process->space.shared->cost_ns;
    uint64_t length_ns = now_ns - process->window_start_ns;
    double percent = 100 * (double)(cost_ns - process->window_cost_ns) / (double)length_ns;

    if (length_ns < WINDOW_MS * MILLISECOND_NS)
        return 0;
    process->window_start_ns = now_ns;
    process->window_cost_ns = cost_ns;
    return percent;
}

void overhead_check(struct capture *capture)
{
    double limit = capture->options.max_overhead;
    uint64_t now_ns = clock_now_ns();
    VECTOR(uint32_t) costly = {0};
    struct process *process;

    for (size_t cursor = 0; (process = lifecycle_next(capture, &cursor));) {
        double percent = process->space.shared ? close_window(process, now_ns) : 0;

        if (limit && percent > limit) {
            process_silence(process);
            vector_push(&costly, process->pid);
            vector_push(&process->facts->notes,
                        string_format("no longer traced after %.1f s, when the probes cost about "
                                      "%.0f%% of a core, over the limit of %g%%",
                                      (double)capture_elapsed_ns(capture) / SECOND_NS, percent,
                                      limit));
            vector_push(&capture->notices,
                        string_format("%s (pid %u) is %s", process->facts->comm, process->pid,
                                      *vector_last(&process->facts->notes)));
            if (capture->options.selection)
                discovery_skip(capture, process->pid, *vector_last(&process->facts->notes));
        } else if (percent > WARNING_PERCENT && !capture->options.launches &&
                   !capture->warned_of_overhead) {
            warn(capture, process, percent);
        }
    }
    VECTOR_FOR_EACH(pid, &costly)
        lifecycle_let_go(capture, *pid);
    vector_free(&costly);
}
