#include "capture/overhead.h"

#include "base/clock.h"

enum {
    WINDOW_MS = 350,
    WARNING_PERCENT = 25,
};

static void warn(const struct process *process, double percent)
{
    recording_notice_once(
        process->recording, TOPIC_OVERHEAD,
        string_format("the probes cost %s (pid %u) about %.0f%% of a core; to cut that, %s"
                      "start it with LD_PRELOAD=libmemtrace-gate.so and %s, or set a limit "
                      "with --max-overhead or --duration",
                      process->facts->comm, process->pid, percent,
                      process->facts->sampler == SAMPLER_GATE ? "" : "re",
                      process->recording->options.sample_interval ? "give --sample a larger size"
                                                                  : "use --sample"));
}

static void explain_letting_go(struct roster *roster, struct process *process, double percent)
{
    struct recording *recording = roster->recording;
    char *note = string_format("no longer traced after %.1f s, when the probes cost about "
                               "%.0f%% of a core, over the limit of %g%%",
                               (double)recording_elapsed_ns(recording) / SECOND_NS, percent,
                               recording->options.max_overhead);

    vector_push(&process->facts->notes, note);
    recording_notice(recording,
                     string_format("%s (pid %u) is %s", process->facts->comm, process->pid, note));
    if (recording->options.selection)
        roster_skip(roster, process->pid, note);
}

/* Returns the share of a core in percent once a window has passed, and else 0. */
static double close_window(struct process *process, uint64_t now_ns)
{
    struct overhead_window window = process->overhead;
    uint64_t cost_ns = process_status(process).cost_ns;
    uint64_t length_ns = now_ns - window.start_ns;

    if (length_ns < WINDOW_MS * MILLISECOND_NS)
        return 0;
    process->overhead = (struct overhead_window){now_ns, cost_ns};
    return 100 * (double)(cost_ns - window.start_cost_ns) / (double)length_ns;
}

void overhead_check(struct lifecycle *lifecycle)
{
    const struct capture_options *options = &lifecycle->recording->options;
    uint64_t now_ns = clock_now_ns();
    number_list costly = {0};
    struct process *process;

    for (size_t cursor = 0; (process = roster_next(lifecycle->roster, &cursor));) {
        double percent = process->state == PROCESS_TRACED ? close_window(process, now_ns) : 0;

        if (options->max_overhead && percent > options->max_overhead) {
            process_silence(process);
            vector_push(&costly, process->pid);
            explain_letting_go(lifecycle->roster, process, percent);
        } else if (percent > WARNING_PERCENT && !options->launches) {
            warn(process, percent);
        }
    }
    VECTOR_FOR_EACH(pid, &costly)
        lifecycle_let_go(lifecycle, *pid);
    vector_free(&costly);
}
