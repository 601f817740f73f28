#include "dump/dump_site.h"

#include "dump/dump_parts.h"
#include "dump/dump_verdicts.h"

static void put_growth(struct json_writer *json, const struct profile_process *process,
                       const struct profile_site *site)
{
    static const char *const trends[] = {NULL, "steady", "growing"};
    const struct growth_clock *clock = &process->figures.clock;
    struct growth growth = profile_site_growth(process, site);

    if (process->facts.sampler && !site->figures.tally.live_blocks)
        growth.trend = TREND_UNKNOWN;
    json_open(json, "growth", '{');
    json_put_string(json, "trend", trends[growth.trend]);
    json_put_number(json, "gained_bytes", growth.gained_bytes);
    json_put_number(json, "bytes_per_second", growth.bytes_per_second);
    if (site->settled.cause)
        json_put_string(json, "cause", growth_cause_names[site->settled.cause]);
    json_put_nonzero(json, "age_ns", site->age_ns);
    json_open(json, "history", '[');
    for (size_t i = 0; i < clock->count; i++)
        json_put_number(json, NULL, site->history ? site->history->live_bytes[i] : 0);
    json_close(json, ']');
    json_close(json, '}');
}

static void put_error(struct json_writer *json, const struct site_figures *figures)
{
    double live = (double)dump_deviation(figures->variances.live_bytes);
    struct bounds bounds = estimate_bounds(figures->tally.live_bytes, live * live);

    json_open(json, "error", '{');
    dump_put_fields(json, &variance_fields, &figures->variances, false);
    json_put_number(json, "live_bytes_low", bounds.low);
    json_put_number(json, "live_bytes_high", bounds.high);
    json_close(json, '}');
}

static void put_residence(struct json_writer *json, const struct profile_site *site)
{
    if (site->residence.is_known)
        json_put_number(json, "resident_bytes",
                        site->figures.tally.live_bytes - site->residence.untouched_bytes);
    dump_put_fields(json, &site_residence_fields, &site->residence, false);
}

void dump_put_site_members(struct json_writer *json, const struct profile_process *process,
                           const struct profile_site *site)
{
    json_put_indexes(json, "stack", site->stack.frames, site->stack.depth);
    json_put_bool(json, "stack_complete", site->stack.complete);
    json_put_string(json, "storage", storage_names[site->storage]);
    if (site->allocated_by)
        json_put_string(json, "allocated_by", call_kind_names[site->allocated_by]);
    dump_put_labels(json, &site->labels);
    if (site->type_blocks && site->labels.of[LABEL_TYPE])
        json_put_number(json, "type_blocks", site->type_blocks);
    dump_put_fields(json, &tally_fields, &site->figures.tally, storage_is_pool(site->storage));
    dump_put_fields(json, &site_fields, &site->figures, storage_is_pool(site->storage));
    put_residence(json, site);
    dump_put_scan(json, (process->scanned && site->storage == STORAGE_MALLOC) ||
                                !scan_is_empty(&site->scan)
                            ? &site->scan
                            : NULL);
    if (site->history || site->figures.tally.live_blocks)
        put_growth(json, process, site);
    if (process->facts.sampler)
        put_error(json, &site->figures);
    if (process->figures.ticks.ended)
        dump_put_section(json, "in_frames", &site_tick_fields, &site->figures.in_ticks);
    dump_put_holder(json, site->holder);
    if (site->suppressed)
        json_put_bool(json, "suppressed", true);
}
