#include "dump/dump_document.h"

static void check_indexes(struct members *members, const uint32_t *indexes, size_t count,
                          size_t bound, const char *key, const char *of)
{
    for (size_t i = 0; i < count; i++) {
        if (indexes[i] >= bound)
            members_reject(members, key, "has the index %u, and there are %zu %s", indexes[i],
                           bound, of);
    }
}

static void check_stack(struct dump_rows *rows, const struct profile_stack *stack, const char *key)
{
    check_indexes(&rows->members, stack->frames, stack->depth, rows->profile->frames.count, key,
                  "frames");
}

static void check_process(struct dump_rows *rows, struct profile_process *process)
{
    struct members *members = &rows->members;
    size_t site_count = process->sites.count;

    VECTOR_FOR_EACH(site, &process->sites) {
        check_stack(rows, &site->stack, "sites[].stack");
        if (site->holder)
            check_indexes(members, site->holder->sites, site->holder->site_count, site_count,
                          "sites[].held_by.sites", "sites");
    }
    VECTOR_FOR_EACH(finding, &process->findings) {
        check_stack(rows, &finding->stack, "findings[].stack");
        check_stack(rows, &finding->allocated_at, "findings[].allocated_at");
        check_stack(rows, &finding->freed_at, "findings[].freed_at");
    }
    VECTOR_FOR_EACH(adaptation, &process->adaptations)
        check_stack(rows, &adaptation->stack, "adaptations[].stack");
    VECTOR_FOR_EACH(class, &process->older.classes)
        check_indexes(members, &(uint32_t){class->resembles - 1}, class->resembles > 0, site_count,
                      "older[].resembles", "sites");
    VECTOR_FOR_EACH(holding, &process->holdings) {
        check_indexes(members, (uint32_t[]){holding->holder, holding->held}, 2, site_count,
                      "holdings", "sites");
        if (!members->failed)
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

static skipped_list read_skipped(struct members *members, const struct json_value *document)
{
    const struct json_value *array = member_of_type(members, document, "skipped", JSON_ARRAY);
    skipped_list list = {0};

    JSON_FOR_EACH(item, array) {
        if (item->type != JSON_OBJECT)
            members_reject(members, "skipped", "holds something other than objects");
        else
            vector_push(&list, (struct skipped_process){
                                   (uint32_t)member_bounded(members, item, "pid", UINT32_MAX),
                                   string_copy(member_text(members, item, "comm") ?: "?"),
                                   string_copy(member_text(members, item, "reason") ?: "?")});
    }
    return list;
}

void dump_rows_read_heading(struct dump_rows *rows, const struct json_value *document)
{
    struct members *members = &rows->members;
    struct profile *profile = rows->profile;

    profile->started_at = member_text(members, document, "started_at");
    profile->duration_ns = member_count(members, document, "duration_ns");
    profile->peak_bytes = member_count(members, document, "peak_bytes");
    if (strcmp(member_text(members, document, "mode") ?: "", "sampled") == 0) {
        profile->sample_interval =
            member_bounded(members, document, "sample_interval", DUMP_MAX_LIVE);
        if (!profile->sample_interval)
            members_reject(members, "sample_interval", "is missing");
    }
    profile->is_inspection = member_bool(members, document, "inspected");
    profile->filter = member_text(members, document, "filter");
    profile->folder = member_text(members, document, "folder");
    profile->unchosen = member_strings(members, document, "unchosen");
    profile->notes = member_strings(members, document, "notes");
    profile->unused_suppressions = member_strings(members, document, "unused_suppressions");
    profile->skipped = read_skipped(members, document);
}

void dump_rows_finish(struct dump_rows *rows, const struct json_value *document)
{
    struct members *members = &rows->members;
    struct profile *profile = rows->profile;

    dump_rows_read_heading(rows, document);
    members_require(members, document, "processes");
    members_check_taken(members, document, "processes");
    members_check_taken(members, document, "frames");
    for (size_t i = 0; i < profile->processes.count && !members->failed; i++) {
        check_process(rows, &profile->processes.items[i]);
        if (members->failed)
            error_prefix(&members->error, ".processes[%zu]", i);
    }
    date_modules(profile);
    profile_number_sites(profile);
}
