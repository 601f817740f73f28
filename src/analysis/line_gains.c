#include "analysis/line_gains.h"

#include <math.h>

#include "base/clock.h"
#include "base/whole.h"

static struct line_gain measure(const struct site_group *group, uint32_t half)
{
    const struct tally *tally = &group->figures.tally;
    double live = (double)tally->live_bytes;
    struct line_gain line = {
        .group = group,
        .storage = group->heaviest->is_of_objects ? STORAGE_MALLOC : group->heaviest->storage,
        .bytes = fmax(live - (double)group->history.live_bytes[0], 0),
        .late_bytes = fmax(live - (double)group->history.live_bytes[half], 0),
        .resident_share = live > 0 ? (double)site_group_resident(group) / live : 1,
    };

    line.blocks = live > 0 ? (double)tally->live_blocks * line.bytes / live : 0;
    if (group->growth.trend == TREND_GROWING) {
        line.grown_bytes = line.bytes;
        line.grown_late_bytes = line.late_bytes;
    }
    return line;
}

struct line_gains line_gains_take(struct folding *folding, const struct profile *profile,
                                  const struct profile_process *process)
{
    const struct course *resident = &process->course->data;
    uint32_t half = growth_half(&process->figures.clock);
    double present = (double)resident->present_bytes;
    struct line_gains gains = {
        .process = process,
        .sample_interval = profile->sample_interval,
        .ranking = ranking_create(folding, &(struct ranking_request){profile, process, STORAGE_OWN,
                                                                     SORT_EVERY, GROUP_LINE}),
        .resident_bytes = present - (double)resident->history.live_bytes[0],
        .resident_late_bytes = fmax(present - (double)resident->history.live_bytes[half], 0),
        .resident_climbs = growth_climbs(&process->figures.clock, resident),
    };

    VECTOR_FOR_EACH(group, &gains.ranking.groups)
        vector_push(&gains.lines, measure(group, half));
    return gains;
}

void line_gains_settle(const struct line_gains *gains, struct profile_process *process)
{
    const struct growth_clock *clock = &process->figures.clock;
    double seconds =
        (double)(clock->elapsed_ns - growth_half(clock) * clock->interval_ns) / SECOND_NS;

    VECTOR_FOR_EACH(site, &process->sites) {
        uint32_t index = gains->ranking.site_groups[site - process->sites.items];
        const struct line_gain *line =
            index < gains->lines.count ? &gains->lines.items[index] : NULL;
        uint64_t live_bytes = site->figures.tally.live_bytes;

        if (!line || !line->cause || (!live_bytes && !site->history))
            continue;

        double share =
            live_bytes ? (double)live_bytes / (double)line->group->figures.tally.live_bytes : 0;
        uint64_t gained = whole_from(line->grown_bytes * share + 0.5);

        site->settled = (struct settled_growth){
            line->cause, gained, gained ? whole_from(line->grown_late_bytes * share / seconds) : 0};
    }
}

void line_gains_free(struct line_gains *gains)
{
    ranking_free(&gains->ranking);
    vector_free(&gains->lines);
}

void line_gain_limit(struct line_gain *line, enum growth_cause cause, double bytes)
{
    line->cause = cause;
    line->grown_bytes = fmin(fmax(bytes, 0), line->bytes);
    line->grown_late_bytes =
        line->bytes > 0 ? line->late_bytes * line->grown_bytes / line->bytes : 0;
}
