#include "dump/dump_process.h"

#include "dump/dump_facts.h"
#include "dump/dump_parts.h"
#include "dump/dump_resident.h"
#include "dump/dump_site.h"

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

static void put_totals(struct json_writer *json, const char *key, const struct totals *totals,
                       const struct scan_figures *scan, bool can_cancel)
{
    json_open(json, key, '{');
    dump_put_fields(json, &tally_fields, &totals->tally, can_cancel);
    dump_put_fields(json, &peak_fields, totals, can_cancel);
    dump_put_scan(json, scan);
    json_close(json, '}');
}

static void put_holding(struct json_writer *json, const struct profile_holding *holding)
{
    dump_open_row(json);
    json_put_number(json, "holder", holding->holder);
    json_put_number(json, "held", holding->held);
    dump_put_amount(json, holding->amount);
    json_close(json, '}');
}

static void put_finding(struct json_writer *json, const struct profile_finding *finding)
{
    const struct finding_figures *figures = &finding->figures;

    dump_open_row(json);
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
    if (figures->allocated_by && figures->freed_by) {
        json_put_string(json, "allocated_by", figures->allocated_by);
        json_put_string(json, "freed_by", figures->freed_by);
    }
    if (figures->freed_size)
        json_put_number(json, "freed_size", figures->freed_size);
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
    dump_open_row(json);
    json_put_number(json, "time_ns", point->time_ns);
    json_put_number(json, "heap_bytes", point->heap_bytes);
    json_put_number(json, "mapped_bytes", point->mapped_bytes);
    if (point->object_bytes)
        json_put_number(json, "python_bytes", point->object_bytes);
    json_put_nonzero(json, "rss_bytes", point->rss_bytes);
    json_close(json, '}');
}

static void put_sizes(struct json_writer *json, const size_classes *sizes)
{
    json_open(json, "sizes", '[');
    for (size_t class = 0; class < sizes->count; class ++) {
        if (!sizes->items[class].frees && !sizes->items[class].live_blocks)
            continue;
        dump_open_row(json);
        json_put_number(json, "up_to", size_class_limit(class));
        dump_put_tally(json, &sizes->items[class]);
        json_close(json, '}');
    }
    json_close(json, ']');
}

/* `scanned` is NULL unless the totals are those of its pools, and it has been scanned. */
static void put_named_totals(struct json_writer *json, const char *key,
                             const named_totals_list *list, const struct profile_process *scanned)
{
    json_open(json, key, '{');
    VECTOR_FOR_EACH(each, list) {
        struct scan_figures scan = scanned && each->totals.tally.live_blocks
                                       ? profile_process_pool_scan(scanned, each->name)
                                       : (struct scan_figures){0};

        json_break_line(json);
        json_put_name(json, each->name);
        put_totals(json, NULL, &each->totals, scan_is_empty(&scan) ? NULL : &scan, true);
    }
    json_close(json, '}');
}

static void put_adaptations(struct json_writer *json, const struct profile_process *process)
{
    json_open(json, "adaptations", '[');
    VECTOR_FOR_EACH(each, &process->adaptations) {
        dump_open_row(json);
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

void dump_put_process_figures(struct json_writer *json, const struct profile_process *process)
{
    struct scan_figures scan = profile_process_scan(process);

    dump_put_facts(json, &process->facts);
    dump_put_fields(json, &process_fields, &process->figures, false);
    put_totals(json, "heap", &process->figures.totals[STORAGE_MALLOC],
               process->scanned ? &scan : NULL, false);
    put_totals(json, "mapped", &process->figures.totals[STORAGE_MAPPED], NULL, false);
    if (process->figures.totals[STORAGE_SHARED].peak_bytes)
        put_totals(json, "shared", &process->figures.totals[STORAGE_SHARED], NULL, false);
    dump_put_resident(json, process);
    put_named_totals(json, "pools", &process->pools, process->scanned ? process : NULL);
    put_named_totals(json, "scopes", &process->scopes, NULL);
    if (process->figures.ticks.ended)
        dump_put_section(json, "frame_marks", &process_tick_fields, &process->figures.ticks);
    if (process->adaptations.count)
        put_adaptations(json, process);
}

void dump_put_findings(struct json_writer *json, const struct profile_process *process)
{
    json_open(json, "findings", '[');
    VECTOR_FOR_EACH(finding, &process->findings)
        put_finding(json, finding);
    json_close(json, ']');
}

void dump_put_process(struct json_writer *json, const struct profile_process *process)
{
    dump_open_row(json);
    dump_put_process_figures(json, process);
    json_open(json, "sites", '[');
    VECTOR_FOR_EACH(site, &process->sites) {
        dump_open_row(json);
        dump_put_site_members(json, process, site);
        json_close(json, '}');
    }
    json_close(json, ']');
    json_open(json, "holdings", '[');
    VECTOR_FOR_EACH(holding, &process->holdings)
        put_holding(json, holding);
    json_close(json, ']');
    dump_put_older(json, process);
    dump_put_findings(json, process);
    put_sizes(json, &process->sizes);
    json_open(json, "timeline", '[');
    VECTOR_FOR_EACH(point, &process->timeline)
        put_point(json, point);
    json_close(json, ']');
    dump_put_resident_timeline(json, process);
    json_close(json, '}');
}
