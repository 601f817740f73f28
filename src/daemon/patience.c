#include "daemon/patience.h"

#include <sys/param.h>

#include "analysis/grouping.h"
#include "base/clock.h"

enum {
    SAMPLES_PER_WINDOW = 100,
    /* If the heap had grown by this many intervals, its samples would have shown it. */
    AMPLE_SAMPLES = 400,
    SMALLEST_INTERVAL = 256,
};

/* Half of the limit is left for the load to rise. */
uint64_t patience_choose_interval(const struct daemon_options *options, const struct profile *trial,
                                  double growth)
{
    const struct process_facts *facts = &vector_last(&trial->processes)->facts;
    double percent = 100 * (double)facts->overhead_ns / (double)MAX(trial->duration_ns, 1);
    /* A trial with hardly any sample shows no cost, but says little. */
    double affordable = (double)trial->sample_interval *
                        MAX(2 * percent / options->tracer.capture.max_overhead, 1.0 / 128);
    double wanted = growth * (double)options->window_ns / SECOND_NS / SAMPLES_PER_WINDOW;
    uint64_t interval = trial->sample_interval;

    while (facts->sampler == SAMPLER_GATE && interval / 2 >= SMALLEST_INTERVAL &&
           (double)interval / 2 >= affordable && (double)interval > wanted)
        interval /= 2;
    return interval;
}

/*
 * Growth at no site that more samples could not name either. Inside the heap it may be a leak that
 * has too few samples so far, so only what the looks have found outside of the heap counts.
 */
static uint64_t bytes_beyond_samples(const struct profile_process *process)
{
    const struct resident *start = &process->resident.start;
    const struct resident *end = &process->resident.end;
    /* The heap of an allocator that a look cannot read counts as mapped. */
    uint64_t before = start->stacks + start->shared + (end->heap ? start->mapped : 0);
    uint64_t after = end->stacks + end->shared + (end->heap ? end->mapped : 0);
    uint64_t outside = start->is_known ? after - MIN(before, after) : 0;

    /* A little of that comes with any trace. */
    if (outside < process->figures.unexplained_bytes / 2)
        outside = 0;
    return MIN(process->figures.unexplained_bytes, outside) + process->figures.file_gain_bytes;
}

static uint64_t explained_bytes(const struct daemon_options *options, const struct profile *profile)
{
    struct folding *folding = folding_create(profile, options->folding);
    struct ranking_request request = {profile, vector_last(&profile->processes), STORAGE_OWN,
                                      SORT_GROWTH, GROUP_LINE};
    struct ranking ranking = ranking_create(folding, &request);
    uint64_t bytes = bytes_beyond_samples(request.process);

    VECTOR_FOR_EACH(group, &ranking.groups)
        bytes += group->growth.gained_bytes;
    ranking_free(&ranking);
    folding_destroy(folding);
    return bytes;
}

bool patience_lasts(struct patience *patience, const struct daemon_options *options,
                    const struct profile *profile, uint64_t resident_bytes)
{
    const struct profile_process *process = vector_last(&profile->processes);
    uint64_t gained = resident_bytes - MIN(patience->start_bytes, resident_bytes);
    uint64_t explained = explained_bytes(options, profile);

    if (resident_bytes > patience->highest_bytes) {
        patience->highest_bytes = resident_bytes;
        patience->highest_ns = profile->duration_ns;
    }
    return process_is_traced(&process->facts) && (!explained || explained < gained / 4) &&
           gained < AMPLE_SAMPLES * profile->sample_interval &&
           profile->duration_ns - patience->highest_ns < patience->quiet_span_ns &&
           profile->duration_ns < PATIENCE_LONGEST_HOURS * 3600 * SECOND_NS;
}
