/* The last step of reading a dump: what needs all of its rows. */
#include "dump/dump_rows.h"

static void check_indexes(struct fields *fields, const uint32_t *indexes, size_t count,
                          size_t bound, const char *key, const char *of)
{
    for (size_t i = 0; i < count; i++) {
        if (indexes[i] >= bound)
            fields_reject(fields, key, "has the index %u, and there are %zu %s", indexes[i], bound,
                          of);
    }
}

static void check_stack(struct dump_rows *rows, const struct profile_stack *stack, const char *key)
{
    check_indexes(&rows->fields, stack->frames, stack->depth, rows->profile->frames.count, key,
                  "frames");
}

static void check_process(struct dump_rows *rows, struct profile_process *process)
{
    struct fields *fields = &rows->fields;
    size_t site_count = process->sites.count;

    VECTOR_FOR_EACH(site, &process->sites) {
        check_stack(rows, &site->stack, "sites[].stack");
        if (site->holder)
            check_indexes(fields, site->holder->sites, site->holder->site_count, site_count,
                          "sites[].held_by.sites", "sites");
    }
    VECTOR_FOR_EACH(finding, &process->findings) {
        check_stack(rows, &finding->stack, "findings[].stack");
        check_stack(rows, &finding->allocated_at, "findings[].allocated_at");
        check_stack(rows, &finding->freed_at, "findings[].freed_at");
    }
    VECTOR_FOR_EACH(adaptation, &process->adaptations)
        check_stack(rows, &adaptation->stack, "adaptations[].stack");
    VECTOR_FOR_EACH(holding, &process->holdings) {
        check_indexes(fields, (uint32_t[]){holding->holder, holding->held}, 2, site_count,
                      "holdings", "sites");
        if (!fields->failed)
            amount_add(&process->sites.items[holding->holder].holds, holding->amount);
    }
}

/* A dump has no file times, but no module can be newer than the trace that ran it. */
static void date_modules(struct profile *profile)
{
    time_t start = profile_start_time(profile);

    VECTOR_FOR_EACH(frame, &profile->frames)
        frame->module_time = start ? start + 1 : 0;
}

static skipped_list read_skipped(struct fields *fields, const struct json_value *document)
{
    const struct json_value *array = field_of_type(fields, document, "skipped", JSON_ARRAY);
    skipped_list list = {0};

    JSON_FOR_EACH(item, array) {
        if (item->type != JSON_OBJECT)
            fields_reject(fields, "skipped", "holds something other than objects");
        else
            vector_push(&list, (struct skipped_process){
                                   (uint32_t)field_bounded(fields, item, "pid", UINT32_MAX),
                                   string_copy(field_text(fields, item, "comm") ?: "?"),
                                   string_copy(field_text(fields, item, "reason") ?: "?")});
    }
    return list;
}

void dump_rows_read_heading(struct dump_rows *rows, const struct json_value *document)
{
    struct fields *fields = &rows->fields;
    struct profile *profile = rows->profile;

    profile->started_at = field_text(fields, document, "started_at");
    profile->duration_ns = field_count(fields, document, "duration_ns");
    profile->peak_bytes = field_count(fields, document, "peak_bytes");
    if (strcmp(field_text(fields, document, "mode") ?: "", "sampled") == 0) {
        profile->sample_interval =
            field_bounded(fields, document, "sample_interval", DUMP_MAX_LIVE);
        if (!profile->sample_interval)
            fields_reject(fields, "sample_interval", "is missing");
    }
    profile->filter = field_text(fields, document, "filter");
    profile->notes = field_strings(fields, document, "notes");
    profile->unused_suppressions = field_strings(fields, document, "unused_suppressions");
    profile->skipped = read_skipped(fields, document);
}

void dump_rows_finish(struct dump_rows *rows, const struct json_value *document)
{
    struct fields *fields = &rows->fields;
    struct profile *profile = rows->profile;

    dump_rows_read_heading(rows, document);
    fields_require(fields, document, "processes");
    fields_check_taken(fields, document, "processes");
    fields_check_taken(fields, document, "frames");
    for (size_t i = 0; i < profile->processes.count && !fields->failed; i++) {
        check_process(rows, &profile->processes.items[i]);
        if (fields->failed)
            error_prefix(&fields->error, ".processes[%zu]", i);
    }
    date_modules(profile);
    profile_number_sites(profile);
}
