#include "dump/dump_rows.h"

#include <sys/param.h>

#include "dump/dump_facts.h"
#include "dump/dump_resident.h"
#include "dump/dump_verdicts.h"

enum {
    MAX_ROWS = 1 << 25, /* in any one array */
    MAX_PROCESSES = 1 << 17,
    MAX_STACK_DEPTH = 1 << 16,
};

struct profile_frame dump_read_frame(struct members *members, const struct json_value *row)
{
    return (struct profile_frame){
        .function = member_text(members, row, "function"),
        .symbol = member_text(members, row, "symbol"),
        .file = member_text(members, row, "file"),
        .line = (uint32_t)member_bounded(members, row, "line", UINT32_MAX),
        .inlined = member_bool(members, row, "inlined"),
        .kind = json_member(row, "kind")
                    ? member_choice(members, row, "kind", frame_kind_names, FRAME_KIND_COUNT)
                    : FRAME_NATIVE,
        .module = member_text(members, row, "module"),
        .build_id = member_text(members, row, "build_id"),
        .offset = member_hex(members, row, "offset"),
    };
}

static void read_frame(struct dump_rows *rows, const struct json_value *row)
{
    vector_push(&rows->profile->frames, dump_read_frame(&rows->members, row));
}

static struct profile_stack read_stack(struct dump_rows *rows, const struct json_value *row,
                                       const char *key, const char *complete_key)
{
    struct profile_stack stack = {.complete = !json_member(row, complete_key) ||
                                              member_bool(&rows->members, row, complete_key)};

    stack.frames = member_indexes(&rows->members, row, key, &rows->profile->arena, &stack.depth);
    if (stack.depth > MAX_STACK_DEPTH)
        members_reject(&rows->members, key, "is more than %d frames deep", MAX_STACK_DEPTH);
    return stack;
}

static struct tally read_tally(struct members *members, const struct json_value *row)
{
    struct tally tally = {0};

    members_require(members, row, "live_bytes");
    dump_read_fields(members, row, &tally_fields, &tally);
    return tally;
}

static void read_scan(struct members *members, const struct json_value *row,
                      struct profile_site *site)
{
    const struct tally *tally = &site->figures.tally;

    site->scan =
        dump_read_scan(members, row, (struct amount){tally->live_blocks, tally->live_bytes});
    if (site->storage != STORAGE_MALLOC && site->storage != STORAGE_POOLED &&
        !scan_is_empty(&site->scan))
        members_reject(members, "scan",
                       "must be null unless the storage is \"malloc\" or \"pooled\"");
}

static void read_residence(struct members *members, const struct json_value *row,
                           struct profile_site *site)
{
    uint64_t live_bytes = site->figures.tally.live_bytes;

    dump_read_fields(members, row, &site_residence_fields, &site->residence);
    site->residence.is_known = json_member(row, "resident_bytes") != NULL;
    if (site->residence.is_known)
        site->residence.untouched_bytes =
            live_bytes - MIN(member_count(members, row, "resident_bytes"), live_bytes);
}

static void read_growth(struct dump_rows *rows, const struct json_value *row,
                        struct profile_site *site)
{
    struct members *members = &rows->members;
    const struct json_value *growth = member_of_type(members, row, "growth", JSON_OBJECT);
    const struct json_value *samples = member_of_type(members, growth, "history", JSON_ARRAY);
    uint32_t count = 0;

    if (!growth)
        return;

    struct growth_history history = {0};
    site->age_ns = member_count(members, growth, "age_ns");
    if (json_member(growth, "cause"))
        site->settled = (struct settled_growth){
            member_choice(members, growth, "cause", growth_cause_names, CAUSE_COUNT),
            member_bounded(members, growth, "gained_bytes", DUMP_MAX_LIVE),
            member_bounded(members, growth, "bytes_per_second", DUMP_MAX_LIVE)};
    JSON_FOR_EACH(sample, samples) {
        if (sample->type == JSON_COUNT && sample->count <= DUMP_MAX_LIVE && count < GROWTH_SAMPLES)
            history.live_bytes[count++] = sample->count;
        else
            members_reject(members, "growth.history", "is not up to %d sizes", GROWTH_SAMPLES);
    }
    if (samples)
        site->history = arena_copy(&rows->profile->arena, &history, sizeof(history));
    rows->process.figures.clock.count = MAX(rows->process.figures.clock.count, count);
}

static struct labels read_labels(struct members *members, const struct json_value *row)
{
    struct labels labels;

    for (size_t i = 0; i < LABEL_COUNT; i++)
        labels.of[i] = member_text(members, row, label_names[i]);
    return labels;
}

static struct site_figures read_site_figures(struct members *members, const struct json_value *row)
{
    struct site_figures figures = {.tally = read_tally(members, row)};

    dump_read_section(members, row, "error", &variance_fields, &figures.variances);
    dump_read_fields(members, row, &site_fields, &figures);
    dump_read_section(members, row, "in_frames", &site_tick_fields, &figures.in_ticks);
    return figures;
}

/* A name that a later version has added reads as unknown. */
static enum call_kind read_call_kind(struct members *members, const struct json_value *row)
{
    const char *name = member_text(members, row, "allocated_by");

    for (enum call_kind kind = CALL_MALLOC; name && kind < CALL_KIND_COUNT; kind++) {
        if (strcmp(name, call_kind_names[kind]) == 0)
            return kind;
    }
    return CALL_UNKNOWN;
}

static void read_site(struct dump_rows *rows, const struct json_value *row)
{
    struct members *members = &rows->members;
    struct profile_site site = {
        .stack = read_stack(rows, row, "stack", "stack_complete"),
        .storage = member_choice(members, row, "storage", storage_names, STORAGE_COUNT),
        .allocated_by = read_call_kind(members, row),
        .figures = read_site_figures(members, row),
        .suppressed = member_bool(members, row, "suppressed"),
        .holder = dump_read_holder(members, row, &rows->profile->arena),
        .labels = read_labels(members, row),
        .type_blocks = member_count(members, row, "type_blocks"),
    };

    if (members->references)
        site.number = (uint32_t)member_bounded(members, row, "id", UINT32_MAX);
    read_scan(members, row, &site);
    read_residence(members, row, &site);
    read_growth(rows, row, &site);
    vector_push(&rows->process.sites, site);
}

static void read_older(struct dump_rows *rows, const struct json_value *row)
{
    vector_push(&rows->process.older.classes,
                dump_read_older(&rows->members, row, &rows->profile->arena));
}

static void read_holding(struct dump_rows *rows, const struct json_value *row)
{
    struct members *members = &rows->members;

    vector_push(
        &rows->process.holdings,
        (struct profile_holding){(uint32_t)member_bounded(members, row, "holder", UINT32_MAX),
                                 (uint32_t)member_bounded(members, row, "held", UINT32_MAX),
                                 dump_read_amount(members, row)});
}

static void read_finding(struct dump_rows *rows, const struct json_value *row)
{
    struct members *members = &rows->members;
    struct finding_figures figures = {
        .kind = member_choice(members, row, "kind", finding_kind_names, FINDING_KIND_COUNT),
        .count = member_count(members, row, "count"),
        .address = member_hex(members, row, "address"),
        .block_address = member_hex(members, row, "block_address"),
        .size = member_count(members, row, "size"),
        .block_id = member_count(members, row, "block_id"),
        .bytes = member_count(members, row, "bytes"),
        .labels = read_labels(members, row),
        .given_pool = member_text(members, row, "given_pool"),
        .allocated_by = member_text(members, row, "allocated_by"),
        .freed_by = member_text(members, row, "freed_by"),
        .freed_size = member_count(members, row, "freed_size"),
    };

    members_require(members, row, "address");
    vector_push(
        &rows->process.findings,
        (struct profile_finding){figures, read_stack(rows, row, "stack", "stack_complete"),
                                 read_stack(rows, row, "allocated_at", "allocated_at_complete"),
                                 read_stack(rows, row, "freed_at", "freed_at_complete")});
}

static void read_adaptation(struct dump_rows *rows, const struct json_value *row)
{
    struct members *members = &rows->members;
    struct adaptation_figures figures = {
        member_text(members, row, "what"), member_text(members, row, "from"),
        member_text(members, row, "to"), member_count(members, row, "count"),
        member_count(members, row, "bytes")};

    vector_push(
        &rows->process.adaptations,
        (struct profile_adaptation){figures, read_stack(rows, row, "stack", "stack_complete")});
}

static void read_point(struct dump_rows *rows, const struct json_value *row)
{
    struct members *members = &rows->members;
    timeline_points *timeline = &rows->process.timeline;
    struct timeline_point point = {member_count(members, row, "time_ns"),
                                   member_bounded(members, row, "heap_bytes", DUMP_MAX_LIVE),
                                   member_bounded(members, row, "mapped_bytes", DUMP_MAX_LIVE),
                                   member_bounded(members, row, "rss_bytes", DUMP_MAX_LIVE),
                                   member_bounded(members, row, "python_bytes", DUMP_MAX_LIVE)};

    if (timeline->count && point.time_ns < vector_last(timeline)->time_ns)
        members_reject(members, "time_ns", "goes back in time");
    vector_push(timeline, point);
}

static void read_resident_point(struct dump_rows *rows, const struct json_value *row)
{
    dump_read_resident_point(&rows->members, row, &rows->process.resident.timeline);
}

static void read_size_class(struct dump_rows *rows, const struct json_value *row)
{
    size_t class = size_class_of(member_bounded(&rows->members, row, "up_to", DUMP_MAX_LIVE));

    while (rows->process.sizes.count <= class)
        vector_push(&rows->process.sizes, (struct tally){0});
    rows->process.sizes.items[class] = read_tally(&rows->members, row);
}

static struct totals read_totals(struct members *members, const struct json_value *object)
{
    struct totals totals = {.tally = read_tally(members, object)};

    dump_read_fields(members, object, &peak_fields, &totals);
    return totals;
}

static struct totals read_storage_totals(struct members *members, const struct json_value *row,
                                         const char *key)
{
    members_require(members, row, key);
    return read_totals(members, member_of_type(members, row, key, JSON_OBJECT));
}

static named_totals_list read_named_totals(struct members *members, const struct json_value *row,
                                           const char *key)
{
    const struct json_value *object = member_of_type(members, row, key, JSON_OBJECT);
    named_totals_list list = {0};

    JSON_FOR_EACH(member, object) {
        if (member->type != JSON_OBJECT)
            members_reject(members, key, "holds something other than objects");
        vector_push(&list, (struct named_totals){member->key, read_totals(members, member)});
    }
    return list;
}

static void read_process(struct dump_rows *rows, const struct json_value *row);

static const struct row_kind {
    const char *key;
    size_t depth;
    void (*read)(struct dump_rows *rows, const struct json_value *row);
    size_t count_offset;
} row_kinds[] = {
    {"sites", 4, read_site, offsetof(struct profile_process, sites.count)},
    {"frames", 2, read_frame, offsetof(struct profile, frames.count)},
    {"timeline", 4, read_point, offsetof(struct profile_process, timeline.count)},
    {"holdings", 4, read_holding, offsetof(struct profile_process, holdings.count)},
    {"findings", 4, read_finding, offsetof(struct profile_process, findings.count)},
    {"adaptations", 4, read_adaptation, offsetof(struct profile_process, adaptations.count)},
    {"sizes", 4, read_size_class, offsetof(struct profile_process, sizes.count)},
    {"older", 4, read_older, offsetof(struct profile_process, older.classes.count)},
    {"resident_timeline", 4, read_resident_point,
     offsetof(struct profile_process, resident.timeline.count)},
    {"processes", 2, read_process, offsetof(struct profile, processes.count)},
};

static void read_process(struct dump_rows *rows, const struct json_value *row)
{
    struct members *members = &rows->members;
    struct profile_process *process = &rows->process;
    struct growth_clock *clock = &process->figures.clock;

    process->facts = dump_read_facts(members, row);
    dump_read_fields(members, row, &process_fields, &process->figures);
    process->figures.totals[STORAGE_MALLOC] = read_storage_totals(members, row, "heap");
    process->figures.totals[STORAGE_MAPPED] = read_storage_totals(members, row, "mapped");
    if (json_member(row, "shared"))
        process->figures.totals[STORAGE_SHARED] = read_storage_totals(members, row, "shared");
    dump_read_resident(members, row, process);
    process->pools = read_named_totals(members, row, "pools");
    process->scopes = read_named_totals(members, row, "scopes");
    dump_read_section(members, row, "frame_marks", &process_tick_fields, &process->figures.ticks);
    profile_process_note_pools(process);
    process->scanned = json_member(json_member(row, "heap"), "scan") != NULL;

    /* Exact figures have no error. The writer would drop one, and so change what it implies. */
    for (size_t i = 0; !process->facts.sampler && i < process->sites.count; i++)
        process->sites.items[i].figures.variances = (struct variances){0};

    /* Without samples, no time is long enough to judge growth. */
    if (clock->interval_ns && process->facts.end_ns > process->facts.start_ns)
        clock->elapsed_ns = process->facts.end_ns - process->facts.start_ns;
    if (clock->count)
        clock->elapsed_ns = MAX(clock->elapsed_ns, (clock->count - 1) * clock->interval_ns);

    members_require(members, row, "sites");
    for (size_t i = 0; i < ARRAY_LENGTH(row_kinds); i++) {
        if (row_kinds[i].depth == 4)
            members_check_taken(members, row, row_kinds[i].key);
    }
    vector_push(&rows->profile->processes, *process);
    *process = (struct profile_process){0};
}

static void read_row(struct dump_rows *rows, const struct row_kind *kind,
                     const struct json_value *row)
{
    struct members *members = &rows->members;
    const char *owner = kind->depth == 2 ? (char *)rows->profile : (char *)&rows->process;
    size_t index = *(const size_t *)(owner + kind->count_offset);
    size_t process = rows->profile->processes.count;
    size_t limit = kind->read == read_process ? MAX_PROCESSES : MAX_ROWS;

    if (index < limit)
        kind->read(rows, row);
    else
        members->failed = !error_set(&members->error, " is past the limit of %zu", limit);
    if (members->failed && kind->depth == 2)
        error_prefix(&members->error, ".%s[%zu]", kind->key, index);
    else if (members->failed)
        error_prefix(&members->error, ".processes[%zu].%s[%zu]", process, kind->key, index);
}

static bool is_key(const char *key, const char *wanted)
{
    return key && strcmp(key, wanted) == 0;
}

bool dump_rows_take(void *context, const struct json_value *object, const char *const *path,
                    size_t depth)
{
    struct dump_rows *rows = context;

    if (path[depth - 1] || (depth == 4 && (!is_key(path[0], "processes") || path[1])))
        return false;
    for (const struct row_kind *kind = row_kinds; kind < row_kinds + ARRAY_LENGTH(row_kinds);
         kind++) {
        if (kind->depth == depth && is_key(path[depth - 2], kind->key)) {
            /* After a fault the rest is still skipped through: the version may explain it. */
            if (!rows->members.failed)
                read_row(rows, kind, object);
            return true;
        }
    }
    return false;
}
