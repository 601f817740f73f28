#include "analysis/coverage.h"

static void add_process(struct coverage *coverage, const struct profile_process *process,
                        bool with_bytes)
{
    for (size_t storage = 0; with_bytes && storage < STORAGE_POOLED; storage++)
        coverage->traced_bytes += process->figures.totals[storage].tally.live_bytes;
    coverage->traced_bytes += with_bytes ? process->figures.hidden_bytes +
                                               profile_process_objects(process).tally.live_bytes
                                         : 0;
    coverage->resident_bytes += with_bytes ? process->figures.rss_bytes : 0;
    VECTOR_FOR_EACH(site, &process->sites) {
        if (site->storage == STORAGE_TOUCHED)
            continue;
        coverage->allocations += site->figures.tally.allocations;
        if (!site->stack.complete)
            coverage->cut_allocations += site->figures.tally.allocations;
    }
    process_figures_add(&coverage->sum, &process->figures);
    coverage->late_processes += !process->facts.from_start;
    coverage->blind_processes += !process->facts.allocators.count;
}

struct coverage coverage_of_process(const struct profile_process *process)
{
    struct coverage coverage = {0};

    add_process(&coverage, process, true);
    return coverage;
}

struct coverage coverage_of_profile(const struct profile *profile)
{
    struct coverage coverage = {0};
    const struct profile_process *largest = NULL;
    bool any_running = false;

    VECTOR_FOR_EACH(process, &profile->processes) {
        any_running |= process_is_traced(&process->facts);
        if (!largest || process->figures.rss_bytes > largest->figures.rss_bytes)
            largest = process;
    }
    coverage.bytes_of = any_running || profile->processes.count == 1 ? NULL : largest;
    VECTOR_FOR_EACH(process, &profile->processes)
        add_process(&coverage, process,
                    any_running ? process_is_traced(&process->facts) : process == largest);
    return coverage;
}

bool coverage_is_whole(const struct coverage *coverage)
{
    return !coverage->sum.dropped_events && !coverage->late_processes && !coverage->blind_processes;
}

bool coverage_sees_heap(const struct profile *profile)
{
    VECTOR_FOR_EACH(process, &profile->processes) {
        if (process->facts.allocators.count)
            return true;
    }
    return false;
}

static uint64_t size_of(const struct profile_process *process)
{
    return process->figures.totals[STORAGE_MALLOC].peak_bytes +
           process->figures.totals[STORAGE_MAPPED].peak_bytes +
           process->figures.totals[STORAGE_SHARED].peak_bytes +
           profile_process_objects(process).peak_bytes;
}

static int compare_sizes(const void *left, const void *right)
{
    const struct profile_process *a = *(const struct profile_process *const *)left;
    const struct profile_process *b = *(const struct profile_process *const *)right;

    return ORDER(size_of(b), size_of(a)) ?: ORDER(a, b);
}

process_order processes_by_size(const struct profile *profile)
{
    process_order order = {0};

    VECTOR_FOR_EACH(process, &profile->processes)
        vector_push(&order, process);
    vector_sort(&order, compare_sizes);
    return order;
}
