#include "capture/overhead.h"

#include "base/clock.h"
#include "base/units.h"
#include "capture/sampling.h"

enum {
    WINDOW_MS = 350,
    WARNING_PERCENT = 25,
};

struct window_cost {
    double percent; /* of a core */
    struct formatted slowdown;
};

static const char *advise(const struct process *process)
{
    if (process->facts->sampler == SAMPLER_GATE && !process->sampling.falls_short)
        return "give --sample a larger size, or ";
    if (process->recording->options.via == VIA_UPROBES)
        return "use --sample without --via uprobes, or ";
    if (!process->facts->sampler)
        return "use --sample, or ";
    return process->sampling.could_carry ? "restart it with LD_PRELOAD=libmemtrace-gate.so, or "
                                         : "";
}

static void warn(const struct process *process, const struct window_cost *cost)
{
    recording_notice_once(
        process->recording, TOPIC_OVERHEAD,
        string_format(
            process->gating.recorder
                ? "the gate makes %s (pid %u) %s, and costs about %.0f%% of a core; to cut "
                  "that, %sset a limit with --max-overhead or --duration"
                : "the probes make %s (pid %u) %s, and cost about %.0f%% of a "
                  "core; to cut that, %sset a limit with --max-overhead or "
                  "--duration",
            process->facts->comm, process->pid, cost->slowdown.text, cost->percent,
            advise(process)));
}

static char *describe_excess(const struct process *process, const struct window_cost *cost)
{
    return string_format("after %.1f s, when %s cost about %.0f%% of a core, over the limit "
                         "of %g%%, and made it %s",
                         (double)recording_elapsed_ns(process->recording) / SECOND_NS,
                         process->gating.recorder ? "the gate" : "the probes", cost->percent,
                         process->recording->options.max_overhead, cost->slowdown.text);
}

/* Takes `note` over. */
static void tell(struct process *process, char *note)
{
    vector_push(&process->facts->notes, note);
    recording_notice(process->recording,
                     string_format("%s (pid %u) is %s", process->facts->comm, process->pid, note));
}

static void explain_letting_go(struct roster *roster, struct process *process,
                               const struct window_cost *cost)
{
    AUTO_FREE char *excess = describe_excess(process, cost);
    char *note = string_format("no longer traced %s", excess);

    tell(process, note);
    process->facts->was_too_costly = true;
    if (roster->recording->options.selection)
        roster_skip(roster, process->pid, note);
}

/*
 * Blocks above the interval are all sampled, and mappings are not sampled at all. So each step that
 * has not been enough makes the next one larger.
 */
static bool widen(struct process *process, const struct window_cost *cost)
{
    uint64_t factor = UINT64_C(2) << 2 * process->overhead.widenings++;

    while (cost->percent / (double)factor > 0.8 * process->recording->options.max_overhead &&
           factor < UINT32_MAX)
        factor *= 2;
    if (!sampling_widen(process, factor))
        return false;

    AUTO_FREE char *excess = describe_excess(process, cost);
    tell(process, string_format("sampled only every %s %s",
                                format_size(process->sampling.interval).text, excess));
    return true;
}

/* Returns false until a window has passed. */
static bool close_window(struct process *process, uint64_t now_ns, struct window_cost *cost)
{
    struct overhead_window window = process->overhead;
    uint64_t length_ns = now_ns - window.start_ns;

    if (process->state != PROCESS_TRACED || process->gating.state == GATING_OVERLAPS ||
        now_ns < window.start_ns + WINDOW_MS * MILLISECOND_NS)
        return false;
    process->overhead = (struct overhead_window){now_ns, process_status(process).cost_ns,
                                                 proc_read_cpu_ns(process->pid), window.widenings};

    uint64_t cost_ns = process->overhead.start_cost_ns - window.start_cost_ns;
    *cost = (struct window_cost){
        100 * (double)cost_ns / (double)length_ns,
        format_slowdown(cost_ns, process->overhead.start_cpu_ns - window.start_cpu_ns)};
    return process->overhead.start_cpu_ns != 0;
}

void overhead_check(struct lifecycle *lifecycle)
{
    const struct capture_options *options = &lifecycle->recording->options;
    uint64_t now_ns = clock_now_ns();
    number_list costly = {0};
    struct window_cost cost;
    struct process *process;

    for (size_t cursor = 0; (process = roster_next(lifecycle->roster, &cursor));) {
        if (!close_window(process, now_ns, &cost))
            continue;
        if (!options->max_overhead || cost.percent <= options->max_overhead) {
            process->overhead.widenings = 0;
            if (cost.percent > WARNING_PERCENT && !options->launches)
                warn(process, &cost);
        } else if (!widen(process, &cost)) {
            process_silence(process);
            vector_push(&costly, process->pid);
            explain_letting_go(lifecycle->roster, process, &cost);
        }
    }
    VECTOR_FOR_EACH(pid, &costly)
        lifecycle_let_go(lifecycle, *pid);
    vector_free(&costly);
}
