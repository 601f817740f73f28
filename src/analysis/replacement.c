#include "analysis/replacement.h"

#include <math.h>
#include <sys/param.h>

enum {
    COMPARED_LINES = 12, /* the largest, of which every combination is tried */
    BLOCK_OVERHEAD = 16,
    NOISE_BYTES = 256 << 10,
    /* So many new blocks at most take the place of one that is older. */
    BLOCKS_PER_OLDER = 8,
    TABLE_BYTES = 1 << 20,
    TABLE_PAGES = 256,
};

struct search {
    struct line_gains *gains;
    VECTOR(struct line_gain *) candidates; /* largest first */
    double traced_bytes; /* the resident part of all that heap lines have gained */
    double traced_blocks;
    double variance;
    double excess_bytes; /* of the traced gain over the heap's */
    double older_frees;  /* 0 among samples, which do not tell */
};

static double resident_gain(const struct line_gain *line)
{
    return line->bytes * line->resident_share;
}

static double beside_used_heap(const struct resident *resident)
{
    return (double)(resident->heap_free + resident->stacks + resident->mapped + resident->shared);
}

/* The gate's table of sampled objects is a mapping too, and each sample may touch a new page. */
static double table_gain(const struct line_gains *gains)
{
    const struct totals objects = profile_process_objects(gains->process);
    double samples = gains->sample_interval
                         ? (double)objects.tally.allocated_bytes / (double)gains->sample_interval
                         : 0;

    return TABLE_BYTES * (1 - exp(-samples / TABLE_PAGES));
}

/* Python's arenas are mappings that belong to no line. */
static double arena_gain(const struct line_gains *gains)
{
    const struct profile_process *process = gains->process;
    double gain = (double)process->resident.end.mapped - (double)process->resident.start.mapped;

    if (!process->facts.has_objects)
        return 0;
    VECTOR_FOR_EACH(line, &gains->lines)
        gain -= line->storage == STORAGE_MAPPED ? resident_gain(line) : 0;
    return gain > 0 ? fmax(gain - table_gain(gains), 0) : gain;
}

/* What the blocks in use have gained, as the kernel and the allocator tell. */
static double heap_gain(const struct line_gains *gains)
{
    const struct resident *start = &gains->process->resident.start;
    const struct resident *end = &gains->process->resident.end;
    double gain = gains->resident_bytes;

    if (start->knows_free && end->knows_free && end->time_ns > start->time_ns) {
        gain -= beside_used_heap(end) - beside_used_heap(start) - arena_gain(gains);
    } else {
        VECTOR_FOR_EACH(line, &gains->lines)
            gain -= line->storage == STORAGE_MALLOC ? 0 : resident_gain(line);
    }
    /* One large release early on must not hide a leak that has gone on since. */
    return gains->resident_bytes < -NOISE_BYTES ? fmax(gain, 2 * gains->resident_late_bytes) : gain;
}

static int compare_gains(const void *left, const void *right)
{
    const struct line_gain *a = *(struct line_gain *const *)left;
    const struct line_gain *b = *(struct line_gain *const *)right;

    return ORDER(resident_gain(b), resident_gain(a)) ?: ORDER(a, b);
}

/* Nothing frees a lost block's predecessor, and a block that was never touched has replaced none.
 */
static void gather_candidates(struct search *search)
{
    VECTOR_FOR_EACH(line, &search->gains->lines) {
        if (line->storage != STORAGE_MALLOC || line->bytes <= 0)
            continue;
        search->traced_bytes += resident_gain(line);
        search->traced_blocks += line->blocks;
        search->variance += line->group->figures.variances.live_bytes;
        if ((double)scan_leaked_bytes(&line->group->scan) <= line->bytes / 2 &&
            (line->resident_share >= 0.25 || !search->gains->sample_interval) &&
            (search->gains->sample_interval ||
             line->blocks <= BLOCKS_PER_OLDER * search->older_frees))
            vector_push(&search->candidates, line);
    }
    vector_sort(&search->candidates, compare_gains);
}

static double misfit(double wanted, double found)
{
    return wanted > 0 ? fabs(found - wanted) / wanted : 0;
}

/* A bit for each of the largest lines. Together they come closest to what has been replaced. */
static unsigned choose_largest(const struct search *search)
{
    size_t count = MIN(search->candidates.count, COMPARED_LINES);
    double best_misfit = INFINITY;
    unsigned best = 0;

    for (unsigned choice = 0; choice < 1U << count; choice++) {
        double bytes = 0;
        double blocks = 0;

        for (size_t i = 0; i < count; i++) {
            bytes += choice >> i & 1 ? resident_gain(search->candidates.items[i]) : 0;
            blocks += choice >> i & 1 ? search->candidates.items[i]->blocks : 0;
        }

        double total =
            misfit(search->excess_bytes, bytes) + misfit(search->older_frees, blocks) / 2;

        if (total < best_misfit) {
            best_misfit = total;
            best = choice;
        }
    }
    return best;
}

static void mark_replacing(struct line_gain *line, double grown_bytes)
{
    if (line->group->growth.trend != TREND_STEADY || line->late_bytes > 0)
        line_gain_limit(line, CAUSE_REPLACES,
                        line->group->growth.trend == TREND_GROWING ? grown_bytes : 0);
}

/* Neither the kernel, the allocator nor the count of blocks shows any gain worth the name. */
static bool is_flat(const struct search *search, double gain)
{
    return !search->gains->resident_climbs && gain <= search->traced_bytes / 32 &&
           (search->gains->sample_interval ||
            search->traced_blocks - search->older_frees <= search->traced_blocks / 64);
}

/* A line may replace some blocks and add others. `left` is what the chosen lines do not account
 * for. */
static void share_remainder(struct search *search, double left, double slack)
{
    VECTOR_FOR_EACH(each, &search->candidates) {
        struct line_gain *line = *each;
        bool is_chosen = line->cause == CAUSE_REPLACES;

        if (line->group->growth.trend != TREND_GROWING || is_chosen != (left < 0))
            continue;
        if (is_chosen && -left > slack && search->gains->resident_climbs)
            mark_replacing(line, -left);
        else if (!is_chosen && left > fmax(slack, line->bytes / 8))
            mark_replacing(line, line->bytes - left);
        return;
    }
}

static void match_excess(struct search *search)
{
    unsigned chosen = choose_largest(search);
    double left = search->excess_bytes;
    double slack = NOISE_BYTES + 2.33 * sqrt(search->variance);

    for (size_t i = 0; i < search->candidates.count; i++) {
        struct line_gain *line = search->candidates.items[i];

        if (i < COMPARED_LINES ? chosen >> i & 1 : left >= resident_gain(line) * 3 / 4) {
            left -= resident_gain(line);
            mark_replacing(line, 0);
        }
    }
    /* The allocator rounds the other lines' blocks up, which the heap's gain includes. */
    VECTOR_FOR_EACH(line, &search->gains->lines) {
        if (line->storage == STORAGE_MALLOC && line->cause != CAUSE_REPLACES)
            slack += resident_gain(line) / 4 + line->blocks * BLOCK_OVERHEAD;
    }
    share_remainder(search, left, slack);
}

void replacement_find(struct line_gains *gains)
{
    struct search search = {
        gains, .older_frees =
                   gains->sample_interval ? 0 : (double)gains->process->figures.untracked_frees};
    double gain = heap_gain(gains);

    gather_candidates(&search);
    search.excess_bytes = search.traced_bytes - fmax(gain, 0);
    if (is_flat(&search, gain)) {
        VECTOR_FOR_EACH(line, &search.candidates)
            mark_replacing(*line, 0);
    } else if (search.excess_bytes > fmax(search.traced_bytes / (gains->sample_interval ? 8 : 32),
                                          2.33 * sqrt(search.variance))) {
        match_excess(&search);
    }
    vector_free(&search.candidates);
}
