#include "profile/dump.h"

#include <math.h>

#include "profile/dump_parts.h"

static void open_row(struct json_writer *json)
{
    json_break_line(json);
    json_open(json, NULL, '{');
}

void dump_put_frame(struct json_writer *json, const struct profile_frame *frame)
{
    json_open(json, NULL, '{');
    json_put_string(json, "function", frame->function);
    json_put_string(json, "file", frame->file);
    json_put_nonzero(json, "line", frame->line);
    json_put_bool(json, "inlined", frame->inlined);
    json_put_string(json, "module", frame->module);
    json_put_string(json, "build_id", frame->build_id);
    json_put_hex(json, "offset", frame->offset);
    json_close(json, '}');
}

void dump_put_labels(struct json_writer *json, const struct labels *labels)
{
    for (size_t i = 0; i < LABEL_COUNT; i++)
        json_put_string(json, label_names[i], labels->of[i]);
}

static void put_stack(struct json_writer *json, const char *key, const struct profile_stack *stack)
{
    json_put_indexes(json, key, stack->frames, stack->depth);
}

static void put_optional_stack(struct json_writer *json, const char *key,
                               const struct profile_stack *stack)
{
    if (stack->frames)
        put_stack(json, key, stack);
    else
        json_put_null(json, key);
}

static void put_tally(struct json_writer *json, const struct tally *tally)
{
    json_put_number(json, "allocations", tally->allocations);
    json_put_number(json, "frees", tally->frees);
    json_put_number(json, "allocated_bytes", tally->allocated_bytes);
    json_put_number(json, "live_blocks", tally->live_blocks);
    json_put_number(json, "live_bytes", tally->live_bytes);
}

static void put_amount(struct json_writer *json, struct amount amount)
{
    json_put_number(json, "blocks", amount.blocks);
    json_put_number(json, "bytes", amount.bytes);
}

static void put_scan(struct json_writer *json, const struct scan_figures *scan)
{
    if (!scan) {
        json_put_null(json, "scan");
        return;
    }
    json_open(json, "scan", '{');
    for (size_t i = 0; i < REACH_COUNT; i++) {
        json_open(json, reachability_names[i], '{');
        put_amount(json, scan->amounts[i]);
        json_close(json, '}');
    }
    json_close(json, '}');
}

static void put_totals(struct json_writer *json, const char *key, const struct totals *totals,
                       const struct scan_figures *scan, bool can_cancel)
{
    json_open(json, key, '{');
    put_tally(json, &totals->tally);
    if (can_cancel)
        json_put_number(json, "cancelled", totals->tally.cancelled);
    json_put_number(json, "peak_bytes", totals->peak_bytes);
    json_put_number(json, "peak_time_ns", totals->peak_time_ns);
    put_scan(json, scan);
    json_close(json, '}');
}

static void put_growth(struct json_writer *json, const struct profile_process *process,
                       const struct profile_site *site)
{
    static const char *const trends[] = {NULL, "steady", "growing"};
    const struct growth_clock *clock = &process->clock;
    struct growth growth = growth_judge(clock, site->history, site->figures.tally.live_bytes,
                                        site->figures.variances.live_bytes);

    if (process->facts.sampler && !site->figures.tally.live_blocks)
        growth.trend = TREND_UNKNOWN;
    json_open(json, "growth", '{');
    json_put_string(json, "trend", trends[growth.trend]);
    json_put_number(json, "gained_bytes", growth.gained_bytes);
    json_put_number(json, "bytes_per_second", growth.bytes_per_second);
    json_put_nonzero(json, "age_ns", site->age_ns);
    json_open(json, "history", '[');
    for (size_t i = 0; i < clock->count; i++)
        json_put_number(json, NULL, site->history ? site->history->live_bytes[i] : 0);
    json_close(json, ']');
    json_close(json, '}');
}

static uint64_t deviation(double variance)
{
    return (uint64_t)fmin(ceil(sqrt(variance)), 0x1p52);
}

static void put_error(struct json_writer *json, const struct site_figures *figures)
{
    double live = (double)deviation(figures->variances.live_bytes);
    struct bounds bounds = estimate_bounds(figures->tally.live_bytes, live * live);

    json_open(json, "error", '{');
    json_put_number(json, "allocations", deviation(figures->variances.allocations));
    json_put_number(json, "allocated_bytes", deviation(figures->variances.allocated_bytes));
    json_put_number(json, "live_bytes", (uint64_t)live);
    json_put_number(json, "bytes_at_peak", deviation(figures->variances.bytes_at_peak));
    json_put_number(json, "live_bytes_low", bounds.low);
    json_put_number(json, "live_bytes_high", bounds.high);
    json_close(json, '}');
}

static void put_holder(struct json_writer *json, const struct profile_holder *holder)
{
    json_open(json, "held_by", '{');
    json_put_string(json, "root", root_kind_names[holder->root]);
    json_put_string(json, "name", holder->name);
    json_put_nonzero(json, "thread", holder->tid);
    json_open(json, "sites", '[');
    for (size_t i = 0; i < holder->site_count; i++)
        json_put_number(json, NULL, holder->sites[i]);
    json_close(json, ']');
    json_put_bool(json, "shortened", holder->shortened);
    json_close(json, '}');
}

static void put_frame_figures(struct json_writer *json, const struct frame_figures *figures)
{
    json_open(json, "in_frames", '{');
    json_put_number(json, "allocations", figures->allocations);
    json_put_number(json, "frees", figures->frees);
    json_put_number(json, "worst_allocations", figures->worst_allocations);
    json_close(json, '}');
}

static void put_site(struct json_writer *json, const struct profile_process *process,
                     const struct profile_site *site)
{
    open_row(json);
    put_stack(json, "stack", &site->stack);
    json_put_bool(json, "stack_complete", site->stack.complete);
    json_put_string(json, "storage", storage_names[site->storage]);
    dump_put_labels(json, &site->labels);
    if (site->type_blocks && site->labels.of[LABEL_TYPE])
        json_put_number(json, "type_blocks", site->type_blocks);
    put_tally(json, &site->figures.tally);
    if (storage_is_pool(site->storage))
        json_put_number(json, "cancelled", site->figures.tally.cancelled);
    json_put_number(json, "bytes_at_peak", site->figures.bytes_at_peak);
    json_put_number(json, "temporary", site->figures.temporary);
    put_scan(json, process->scanned && site->storage == STORAGE_MALLOC ? &site->scan : NULL);
    if (site->history || site->figures.tally.live_blocks)
        put_growth(json, process, site);
    if (process->facts.sampler)
        put_error(json, &site->figures);
    if (process->frames.ended)
        put_frame_figures(json, &site->figures.in_frames);
    if (site->holder)
        put_holder(json, site->holder);
    if (site->suppressed)
        json_put_bool(json, "suppressed", true);
    json_close(json, '}');
}

static void put_holding(struct json_writer *json, const struct profile_holding *holding)
{
    open_row(json);
    json_put_number(json, "holder", holding->holder);
    json_put_number(json, "held", holding->held);
    put_amount(json, holding->amount);
    json_close(json, '}');
}

static void put_finding(struct json_writer *json, const struct profile_finding *finding)
{
    const struct finding_figures *figures = &finding->figures;

    open_row(json);
    json_put_string(json, "kind", finding_kind_names[figures->kind]);
    json_put_number(json, "count", figures->count);
    json_put_hex(json, "address", figures->address);
    if (figures->block_address) {
        json_put_hex(json, "block_address", figures->block_address);
        json_put_number(json, "size", figures->size);
    } else {
        json_put_null(json, "block_address");
        json_put_null(json, "size");
    }
    json_put_nonzero(json, "block_id", figures->block_id);
    dump_put_labels(json, &figures->labels);
    if (figures->given_pool)
        json_put_string(json, "given_pool", figures->given_pool);
    if (figures->kind == FINDING_ESCAPED)
        json_put_number(json, "bytes", figures->bytes);
    put_stack(json, "stack", &finding->stack);
    json_put_bool(json, "stack_complete", finding->stack.complete);
    put_optional_stack(json, "allocated_at", &finding->allocated_at);
    put_optional_stack(json, "freed_at", &finding->freed_at);
    if (finding->allocated_at.frames && !finding->allocated_at.complete)
        json_put_bool(json, "allocated_at_complete", false);
    if (finding->freed_at.frames && !finding->freed_at.complete)
        json_put_bool(json, "freed_at_complete", false);
    json_close(json, '}');
}

static void put_point(struct json_writer *json, const struct timeline_point *point)
{
    open_row(json);
    json_put_number(json, "time_ns", point->time_ns);
    json_put_number(json, "heap_bytes", point->heap_bytes);
    json_put_number(json, "mapped_bytes", point->mapped_bytes);
    json_put_nonzero(json, "rss_bytes", point->rss_bytes);
    json_close(json, '}');
}

static void put_sizes(struct json_writer *json, const size_classes *sizes)
{
    json_open(json, "sizes", '[');
    for (size_t class = 0; class < sizes->count; class ++) {
        if (!sizes->items[class].frees && !sizes->items[class].live_blocks)
            continue;
        open_row(json);
        json_put_number(json, "up_to", size_class_limit(class));
        put_tally(json, &sizes->items[class]);
        json_close(json, '}');
    }
    json_close(json, ']');
}

static void put_ending(struct json_writer *json, const struct process_facts *facts)
{
    if (facts->ending == ENDING_NONE) {
        json_put_null(json, "ended");
        return;
    }
    json_open(json, "ended", '{');
    if (facts->ending == ENDING_EXEC)
        json_put_bool(json, "exec", true);
    else if (facts->ending == ENDING_UNKNOWN)
        json_put_null(json, "code");
    else
        json_put_signed(json, facts->ending == ENDING_CODE ? "code" : "signal",
                        facts->ending_number);
    json_close(json, '}');
}

static void put_facts(struct json_writer *json, const struct process_facts *facts)
{
    json_put_number(json, "pid", facts->pid);
    json_put_nonzero(json, "parent_pid", facts->parent_pid);
    json_put_string(json, "comm", facts->comm);
    json_put_strings(json, "command", &facts->command);
    put_ending(json, facts);
    json_put_bool(json, "from_start", facts->from_start);
    if (facts->was_let_go)
        json_put_bool(json, "let_go", true);
    if (facts->sampler)
        json_put_string(json, "sampler", sampler_names[facts->sampler]);
    json_put_number(json, "start_ns", facts->start_ns);
    json_put_number(json, "end_ns", facts->end_ns);
    json_put_number(json, "overhead_ns", facts->overhead_ns);
    json_put_strings(json, "allocators", &facts->allocators);
    json_put_strings(json, "notes", &facts->notes);
}

static void put_named_totals(struct json_writer *json, const char *key,
                             const named_totals_list *list)
{
    json_open(json, key, '{');
    VECTOR_FOR_EACH(each, list) {
        json_break_line(json);
        json_put_name(json, each->name);
        put_totals(json, NULL, &each->totals, NULL, true);
    }
    json_close(json, '}');
}

static void put_frame_totals(struct json_writer *json, const struct frame_totals *frames)
{
    json_open(json, "frame_marks", '{');
    json_put_number(json, "count", frames->ended);
    json_put_nonzero(json, "worst", frames->worst);
    json_put_number(json, "worst_allocations", frames->worst_allocations);
    json_put_number(json, "worst_frees", frames->worst_frees);
    json_close(json, '}');
}

static void put_adaptations(struct json_writer *json, const struct profile_process *process)
{
    json_open(json, "adaptations", '[');
    VECTOR_FOR_EACH(each, &process->adaptations) {
        open_row(json);
        json_put_string(json, "what", each->figures.what);
        json_put_string(json, "from", each->figures.from);
        json_put_string(json, "to", each->figures.to);
        json_put_number(json, "count", each->figures.count);
        json_put_number(json, "bytes", each->figures.bytes);
        put_stack(json, "stack", &each->stack);
        json_put_bool(json, "stack_complete", each->stack.complete);
        json_close(json, '}');
    }
    json_close(json, ']');
}

static void put_process(struct json_writer *json, const struct profile_process *process)
{
    struct scan_figures scan = profile_process_scan(process);

    open_row(json);
    put_facts(json, &process->facts);
    json_put_number(json, "dropped_events", process->dropped_events);
    json_put_number(json, "untracked_frees", process->untracked_frees);
    json_put_nonzero(json, "rss_bytes", process->rss_bytes);
    if (process->hidden_bytes)
        json_put_number(json, "hidden_bytes", process->hidden_bytes);
    json_put_number(json, "history_interval_ns", process->clock.interval_ns);
    json_put_nonzero(json, "scan_pause_ns", process->pause_ns);
    put_totals(json, "heap", &process->totals[STORAGE_MALLOC], process->scanned ? &scan : NULL,
               false);
    put_totals(json, "mapped", &process->totals[STORAGE_MAPPED], NULL, false);
    put_named_totals(json, "pools", &process->pools);
    put_named_totals(json, "scopes", &process->scopes);
    if (process->frames.ended)
        put_frame_totals(json, &process->frames);
    if (process->adaptations.count)
        put_adaptations(json, process);

    json_open(json, "sites", '[');
    VECTOR_FOR_EACH(site, &process->sites)
        put_site(json, process, site);
    json_close(json, ']');
    json_open(json, "holdings", '[');
    VECTOR_FOR_EACH(holding, &process->holdings)
        put_holding(json, holding);
    json_close(json, ']');
    json_open(json, "findings", '[');
    VECTOR_FOR_EACH(finding, &process->findings)
        put_finding(json, finding);
    json_close(json, ']');
    put_sizes(json, &process->sizes);
    json_open(json, "timeline", '[');
    VECTOR_FOR_EACH(point, &process->timeline)
        put_point(json, point);
    json_close(json, ']');
    json_close(json, '}');
}

void dump_write(FILE *out, const struct profile *profile)
{
    AUTO_FREE struct json_writer *json = json_writer_create(out);

    json_open(json, NULL, '{');
    json_put_string(json, "format", "memtrace");
    json_put_number(json, "version", DUMP_VERSION);
    json_put_string(json, "mode", profile->sample_interval ? "sampled" : "exact");
    json_put_nonzero(json, "sample_interval", profile->sample_interval);
    json_put_string(json, "started_at", profile->started_at);
    json_put_number(json, "duration_ns", profile->duration_ns);
    json_put_number(json, "peak_bytes", profile->peak_bytes);
    if (profile->filter)
        json_put_string(json, "filter", profile->filter);
    json_put_strings(json, "notes", &profile->notes);
    json_put_strings(json, "unused_suppressions", &profile->unused_suppressions);
    json_open(json, "frames", '[');
    VECTOR_FOR_EACH(frame, &profile->frames) {
        json_break_line(json);
        dump_put_frame(json, frame);
    }
    json_close(json, ']');
    json_open(json, "processes", '[');
    VECTOR_FOR_EACH(process, &profile->processes)
        put_process(json, process);
    json_close(json, ']');
    json_close(json, '}');
    json_finish(json);
}
