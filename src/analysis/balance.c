#include "analysis/balance.h"

#include <math.h>

#include "analysis/replacement.h"
#include "analysis/resemblance.h"
#include "base/whole.h"

enum {
    LEAST_UNEXPLAINED = 512 << 10,
    LEAST_FILE_GAIN = 1 << 20,
    BLOCK_OVERHEAD = 24,
    LARGE_BLOCK = 128 << 10,
};

/* How much of resident memory's climb in the second half no growing line accounts for. */
struct shortfall {
    struct line_gains *gains;
    double bytes;
    double tolerance;
};

/* First touches count only where nothing else explains the climb, and addresses alone never do. */
static void count_only_resident(struct line_gains *gains)
{
    VECTOR_FOR_EACH(line, &gains->lines) {
        if (line->storage == STORAGE_TOUCHED)
            line_gain_limit(line, CAUSE_TOUCHES, 0);
        else if (storage_is_mapping(line->storage) && line->grown_bytes > 0 &&
                 line->resident_share < 0.875)
            line_gain_limit(line, CAUSE_UNTOUCHED, line->bytes * line->resident_share);
    }
}

/* The part of a line's growth that is resident, with what the allocator adds to each block. */
static double footprint(const struct line_gain *line, double grown_bytes)
{
    double overhead = line->storage == STORAGE_MALLOC && line->bytes > 0
                          ? line->blocks * grown_bytes / line->bytes * BLOCK_OVERHEAD
                          : 0;

    return grown_bytes * (line->cause > CAUSE_REPLACES ? 1 : line->resident_share) + overhead;
}

/* A program that frees its heap just before it exits leaves that with the allocator. */
static double freed_after_peak(const struct profile_process *process, const struct totals *heap)
{
    return heap->peak_time_ns >= process->facts.start_ns + process->figures.clock.elapsed_ns / 2
               ? 1.25 * (double)(heap->peak_bytes - heap->tally.live_bytes)
               : 0;
}

/* Loading a library writes to its pages, once. */
static double loaded_bytes(const struct profile_process *process)
{
    return fmax(
        (double)process->resident.end.module_data - (double)process->resident.start.module_data, 0);
}

static struct shortfall find_shortfall(struct line_gains *gains)
{
    const struct profile_process *process = gains->process;
    const struct totals objects = profile_process_objects(process);
    struct shortfall shortfall = {
        gains,
        gains->resident_late_bytes -
            freed_after_peak(process, &process->figures.totals[STORAGE_MALLOC]) -
            freed_after_peak(process, &objects) - loaded_bytes(process),
        fmax(LEAST_UNEXPLAINED, gains->resident_late_bytes / 3)};
    double variance = 0;

    VECTOR_FOR_EACH(line, &gains->lines) {
        shortfall.bytes -= footprint(line, line->grown_late_bytes);
        variance += line->grown_bytes > 0 ? line->group->figures.variances.live_bytes : 0;
    }
    shortfall.tolerance += 2.33 * sqrt(variance);
    return shortfall;
}

static bool is_open(const struct shortfall *shortfall)
{
    return shortfall->bytes >= shortfall->tolerance;
}

/* What resident memory has gained in all beyond the growing lines. */
static double unclaimed_gain(const struct line_gains *gains)
{
    double bytes = gains->resident_bytes;

    VECTOR_FOR_EACH(line, &gains->lines)
        bytes -= footprint(line, line->grown_bytes);
    return fmax(bytes, 0);
}

/* What a line that is not growing by the rule could add to the explanation. */
static double late_offer(const struct shortfall *shortfall, const struct line_gain *line,
                         bool of_touches)
{
    double bytes = line->late_bytes * line->resident_share;

    if (line->grown_bytes > 0 || line->cause == CAUSE_REPLACES ||
        (line->storage == STORAGE_TOUCHED) != of_touches || bytes < shortfall->bytes / 256 ||
        line->late_bytes <= 2 * sqrt(line->group->figures.variances.live_bytes))
        return 0;
    return bytes;
}

static void take_late_gains(struct shortfall *shortfall, bool of_touches)
{
    struct shortfall before = *shortfall;
    double unclaimed = fmax(unclaimed_gain(shortfall->gains), shortfall->bytes);
    double offered = 0;
    double whole = 0;

    VECTOR_FOR_EACH(line, &shortfall->gains->lines) {
        double offer = late_offer(&before, line, of_touches);

        offered += offer;
        whole += offer > 0 ? line->bytes * line->resident_share : 0;
    }
    if (offered < before.bytes / 4)
        return;
    VECTOR_FOR_EACH(line, &shortfall->gains->lines) {
        double offer = late_offer(&before, line, of_touches);

        if (offer <= 0)
            continue;
        line_gain_limit(line, of_touches ? CAUSE_TOUCHES : CAUSE_STEPS,
                        line->bytes * line->resident_share * fmin(unclaimed / whole, 1));
        /* Its rate is its share of the climb, however large its last step was. */
        line->grown_late_bytes = fmin(offer * before.bytes / offered, line->grown_bytes);
        shortfall->bytes -= fmin(footprint(line, offer), before.bytes);
    }
}

/* Without a look at its pages, only the heap's own gain can speak for a block. */
static double touchable_bytes(const struct line_gains *gains, const struct line_gain *line)
{
    const struct profile_process *process = gains->process;
    double heap_gain = (double)process->resident.end.heap - (double)process->resident.start.heap;

    if (line->group->residence.is_known)
        return line->bytes * line->resident_share;
    return line->storage == STORAGE_MALLOC ? fmin(line->bytes, heap_gain) : 0;
}

/* A large block from the first half, whose pages were not resident then, is being filled. */
static void take_filled_block(struct shortfall *shortfall)
{
    struct line_gains *gains = shortfall->gains;
    double untouched_at_half = gains->resident_late_bytes - gains->resident_bytes;
    struct line_gain *best = NULL;

    VECTOR_FOR_EACH(line, &gains->lines) {
        if (line->storage == STORAGE_TOUCHED || line->cause == CAUSE_REPLACES)
            continue;
        untouched_at_half += line->bytes - line->late_bytes;
        if (line->grown_bytes <= 0 && line->bytes >= line->blocks * LARGE_BLOCK &&
            (!best || touchable_bytes(gains, line) > touchable_bytes(gains, best)))
            best = line;
    }
    if (!best || fmin(untouched_at_half, touchable_bytes(gains, best)) < shortfall->bytes / 2)
        return;
    line_gain_limit(
        best, CAUSE_STEPS,
        fmin(touchable_bytes(gains, best), fmax(unclaimed_gain(gains), shortfall->bytes)));
    best->grown_late_bytes = fmin(shortfall->bytes, best->grown_bytes);
    shortfall->bytes -= best->grown_late_bytes;
}

/* Returns what stays unexplained. */
static uint64_t explain_climb(struct line_gains *gains)
{
    struct shortfall shortfall = find_shortfall(gains);
    double steady_bytes = 0;

    if (is_open(&shortfall))
        take_late_gains(&shortfall, false);
    if (is_open(&shortfall))
        take_late_gains(&shortfall, true);
    if (is_open(&shortfall))
        take_filled_block(&shortfall);
    if (!is_open(&shortfall))
        return 0;
    VECTOR_FOR_EACH(line, &gains->lines) {
        if (line->grown_bytes <= 0 && !line->cause)
            steady_bytes += footprint(line, line->bytes);
    }
    return whole_from(fmax(unclaimed_gain(gains) - steady_bytes, shortfall.bytes));
}

static bool may_replace(const struct profile *profile, const struct profile_process *process)
{
    return !process->facts.from_start &&
           (profile->sample_interval || process->figures.untracked_frees);
}

/* Ranking all sites takes time, and most profiles need no correction. */
static bool needs_ranking(const struct profile *profile, const struct profile_process *process)
{
    VECTOR_FOR_EACH(site, &process->sites) {
        if (site->storage == STORAGE_TOUCHED ||
            (storage_is_mapping(site->storage) && site->residence.untouched_bytes))
            return true;
    }
    return (process->sites.count &&
            (may_replace(profile, process) || process->older.classes.count)) ||
           growth_climbs(&process->figures.clock, &process->course->data);
}

static void settle_process(struct balance *balance, const struct profile *profile,
                           struct profile_process *process)
{
    static const struct folding_options options;
    const struct growth_clock *clock = &process->figures.clock;
    const struct course *files = &process->course->files;

    if (files->present_bytes >= LEAST_FILE_GAIN && growth_climbs(clock, files))
        process->figures.file_gain_bytes = files->present_bytes;
    if (!needs_ranking(profile, process))
        return;
    if (balance->folding)
        folding_move_to(balance->folding, profile);
    else
        balance->folding = folding_create(profile, &options);

    struct line_gains gains = line_gains_take(balance->folding, profile, process);

    count_only_resident(&gains);
    if (may_replace(profile, process) && process->course->data.present_bytes)
        replacement_find(&gains);
    if (gains.resident_climbs)
        process->figures.unexplained_bytes = explain_climb(&gains);
    if (process->figures.unexplained_bytes && process->facts.touch_gap)
        string_list_add_once(&process->facts.notes, process->facts.touch_gap);
    line_gains_settle(&gains, process);
    resemblance_find(&gains, process);
    line_gains_free(&gains);
}

void balance_settle(struct balance *balance, struct profile *profile)
{
    VECTOR_FOR_EACH(process, &profile->processes) {
        if (process->course && process->facts.ending != ENDING_EXEC)
            settle_process(balance, profile, process);
        process->course = NULL;
    }
}

void balance_free(struct balance *balance)
{
    folding_destroy(balance->folding);
}
