#include "dump/dump_rows.h"

#include <math.h>
#include <sys/param.h>

#include "dump/dump_parts.h"

enum {
    MAX_ROWS = 1 << 25, /* in any one array */
    MAX_PROCESSES = 1 << 17,
    MAX_STACK_DEPTH = 1 << 16,
};

struct profile_frame dump_read_frame(struct fields *fields, const struct json_value *row)
{
    return (struct profile_frame){
        .function = field_text(fields, row, "function"),
        .file = field_text(fields, row, "file"),
        .line = (uint32_t)field_bounded(fields, row, "line", UINT32_MAX),
        .inlined = field_bool(fields, row, "inlined"),
        .module = field_text(fields, row, "module"),
        .build_id = field_text(fields, row, "build_id"),
        .offset = field_hex(fields, row, "offset"),
    };
}

static void read_frame(struct dump_rows *rows, const struct json_value *row)
{
    vector_push(&rows->profile->frames, dump_read_frame(&rows->fields, row));
}

static struct profile_stack read_stack(struct dump_rows *rows, const struct json_value *row,
                                       const char *key, const char *complete_key)
{
    struct profile_stack stack = {.complete = !json_member(row, complete_key) ||
                                              field_bool(&rows->fields, row, complete_key)};

    stack.frames = field_indexes(&rows->fields, row, key, &rows->profile->arena, &stack.depth);
    if (stack.depth > MAX_STACK_DEPTH)
        fields_reject(&rows->fields, key, "is more than %d frames deep", MAX_STACK_DEPTH);
    return stack;
}

static struct tally read_tally(struct fields *fields, const struct json_value *row)
{
    fields_require(fields, row, "live_bytes");
    return (struct tally){
        .allocations = field_count(fields, row, "allocations"),
        .frees = field_count(fields, row, "frees"),
        .allocated_bytes = field_count(fields, row, "allocated_bytes"),
        .live_blocks = field_bounded(fields, row, "live_blocks", DUMP_MAX_LIVE),
        .live_bytes = field_bounded(fields, row, "live_bytes", DUMP_MAX_LIVE),
        .cancelled = field_count(fields, row, "cancelled"),
    };
}

static struct amount read_amount(struct fields *fields, const struct json_value *object)
{
    return (struct amount){field_bounded(fields, object, "blocks", DUMP_MAX_LIVE),
                           field_bounded(fields, object, "bytes", DUMP_MAX_LIVE)};
}

static void read_scan(struct fields *fields, const struct json_value *row,
                      struct profile_site *site)
{
    const struct json_value *scan = field_of_type(fields, row, "scan", JSON_OBJECT);
    struct amount sum = {0};

    for (size_t i = 0; scan && site->figures.tally.live_blocks && i < REACH_COUNT; i++) {
        site->scan.amounts[i] =
            read_amount(fields, field_of_type(fields, scan, reachability_names[i], JSON_OBJECT));
        amount_add(&sum, site->scan.amounts[i]);
    }
    if (sum.bytes > site->figures.tally.live_bytes || sum.blocks > site->figures.tally.live_blocks)
        fields_reject(fields, "scan", "adds up to more than is live");
}

static void read_growth(struct dump_rows *rows, const struct json_value *row,
                        struct profile_site *site)
{
    struct fields *fields = &rows->fields;
    const struct json_value *growth = field_of_type(fields, row, "growth", JSON_OBJECT);
    const struct json_value *samples = field_of_type(fields, growth, "history", JSON_ARRAY);
    uint32_t count = 0;

    if (!growth)
        return;

    struct growth_history history = {0};
    site->age_ns = field_count(fields, growth, "age_ns");
    JSON_FOR_EACH(sample, samples) {
        if (sample->type == JSON_COUNT && sample->count <= DUMP_MAX_LIVE && count < GROWTH_SAMPLES)
            history.live_bytes[count++] = sample->count;
        else
            fields_reject(fields, "growth.history", "is not up to %d sizes", GROWTH_SAMPLES);
    }
    if (samples)
        site->history = arena_copy(&rows->profile->arena, &history, sizeof(history));
    rows->process.figures.clock.count = MAX(rows->process.figures.clock.count, count);
}

static const struct profile_holder *read_holder(struct dump_rows *rows,
                                                const struct json_value *row)
{
    struct fields *fields = &rows->fields;
    const struct json_value *object = field_of_type(fields, row, "held_by", JSON_OBJECT);

    if (!object)
        return NULL;

    struct profile_holder holder = {
        .root = field_choice(fields, object, "root", root_kind_names, ROOT_KIND_COUNT),
        .name = field_text(fields, object, "name"),
        .tid = (uint32_t)field_bounded(fields, object, "thread", UINT32_MAX),
        .shortened = field_bool(fields, object, "shortened"),
    };
    holder.sites =
        field_indexes(fields, object, "sites", &rows->profile->arena, &holder.site_count);
    return arena_copy(&rows->profile->arena, &holder, sizeof(holder));
}

static double read_variance(struct fields *fields, const struct json_value *error, const char *key)
{
    double deviation =
        fmin((double)field_bounded(fields, error, key, DUMP_MAX_LIVE), DUMP_MAX_DEVIATION);

    return deviation * deviation;
}

static struct variances read_variances(struct fields *fields, const struct json_value *row)
{
    const struct json_value *error = field_of_type(fields, row, "error", JSON_OBJECT);

    return (struct variances){read_variance(fields, error, "allocations"),
                              read_variance(fields, error, "allocated_bytes"),
                              read_variance(fields, error, "live_bytes"),
                              read_variance(fields, error, "bytes_at_peak")};
}

static struct labels read_labels(struct fields *fields, const struct json_value *row)
{
    struct labels labels;

    for (size_t i = 0; i < LABEL_COUNT; i++)
        labels.of[i] = field_text(fields, row, label_names[i]);
    return labels;
}

static struct tick_figures read_tick_figures(struct fields *fields, const struct json_value *row)
{
    const struct json_value *object = field_of_type(fields, row, "in_frames", JSON_OBJECT);

    return (struct tick_figures){field_count(fields, object, "allocations"),
                                 field_count(fields, object, "frees"),
                                 field_count(fields, object, "worst_allocations")};
}

static void read_site(struct dump_rows *rows, const struct json_value *row)
{
    struct fields *fields = &rows->fields;
    struct profile_site site = {
        .stack = read_stack(rows, row, "stack", "stack_complete"),
        .storage = field_choice(fields, row, "storage", storage_names, STORAGE_COUNT),
        .figures = {.tally = read_tally(fields, row),
                    .variances = read_variances(fields, row),
                    .bytes_at_peak = field_bounded(fields, row, "bytes_at_peak", DUMP_MAX_LIVE),
                    .temporary = field_count(fields, row, "temporary"),
                    .in_ticks = read_tick_figures(fields, row)},
        .suppressed = field_bool(fields, row, "suppressed"),
        .holder = read_holder(rows, row),
        .labels = read_labels(fields, row),
        .type_blocks = field_count(fields, row, "type_blocks"),
    };

    if (fields->references)
        site.number = (uint32_t)field_bounded(fields, row, "id", UINT32_MAX);
    read_scan(fields, row, &site);
    read_growth(rows, row, &site);
    vector_push(&rows->process.sites, site);
}

static void read_holding(struct dump_rows *rows, const struct json_value *row)
{
    struct fields *fields = &rows->fields;

    vector_push(&rows->process.holdings,
                (struct profile_holding){(uint32_t)field_bounded(fields, row, "holder", UINT32_MAX),
                                         (uint32_t)field_bounded(fields, row, "held", UINT32_MAX),
                                         read_amount(fields, row)});
}

static void read_finding(struct dump_rows *rows, const struct json_value *row)
{
    struct fields *fields = &rows->fields;
    struct finding_figures figures = {
        .kind = field_choice(fields, row, "kind", finding_kind_names, FINDING_KIND_COUNT),
        .count = field_count(fields, row, "count"),
        .address = field_hex(fields, row, "address"),
        .block_address = field_hex(fields, row, "block_address"),
        .size = field_count(fields, row, "size"),
        .block_id = field_count(fields, row, "block_id"),
        .bytes = field_count(fields, row, "bytes"),
        .labels = read_labels(fields, row),
        .given_pool = field_text(fields, row, "given_pool"),
    };

    fields_require(fields, row, "address");
    vector_push(
        &rows->process.findings,
        (struct profile_finding){figures, read_stack(rows, row, "stack", "stack_complete"),
                                 read_stack(rows, row, "allocated_at", "allocated_at_complete"),
                                 read_stack(rows, row, "freed_at", "freed_at_complete")});
}

static void read_adaptation(struct dump_rows *rows, const struct json_value *row)
{
    struct fields *fields = &rows->fields;
    struct adaptation_figures figures = {
        field_text(fields, row, "what"), field_text(fields, row, "from"),
        field_text(fields, row, "to"), field_count(fields, row, "count"),
        field_count(fields, row, "bytes")};

    vector_push(
        &rows->process.adaptations,
        (struct profile_adaptation){figures, read_stack(rows, row, "stack", "stack_complete")});
}

static void read_point(struct dump_rows *rows, const struct json_value *row)
{
    struct fields *fields = &rows->fields;
    timeline_points *timeline = &rows->process.timeline;
    struct timeline_point point = {field_count(fields, row, "time_ns"),
                                   field_bounded(fields, row, "heap_bytes", DUMP_MAX_LIVE),
                                   field_bounded(fields, row, "mapped_bytes", DUMP_MAX_LIVE),
                                   field_bounded(fields, row, "rss_bytes", DUMP_MAX_LIVE)};

    if (timeline->count && point.time_ns < vector_last(timeline)->time_ns)
        fields_reject(fields, "time_ns", "goes back in time");
    vector_push(timeline, point);
}

static void read_size_class(struct dump_rows *rows, const struct json_value *row)
{
    size_t class = size_class_of(field_bounded(&rows->fields, row, "up_to", DUMP_MAX_LIVE));

    while (rows->process.sizes.count <= class)
        vector_push(&rows->process.sizes, (struct tally){0});
    rows->process.sizes.items[class] = read_tally(&rows->fields, row);
}

static void read_ending(struct fields *fields, const struct json_value *row,
                        struct process_facts *facts)
{
    const struct json_value *ended = field_of_type(fields, row, "ended", JSON_OBJECT);

    if (field_bool(fields, ended, "exec")) {
        facts->ending = ENDING_EXEC;
    } else if (json_member(ended, "signal")) {
        facts->ending = ENDING_SIGNAL;
        facts->ending_number = (int)field_bounded(fields, ended, "signal", UINT8_MAX);
    } else if (ended) {
        facts->ending = json_member(ended, "code") ? ENDING_CODE : ENDING_UNKNOWN;
        facts->ending_number = (int)field_bounded(fields, ended, "code", UINT8_MAX);
    }
}

static struct process_facts read_facts(struct fields *fields, const struct json_value *row)
{
    struct process_facts facts = {
        .pid = (uint32_t)field_bounded(fields, row, "pid", UINT32_MAX),
        .parent_pid = (uint32_t)field_bounded(fields, row, "parent_pid", UINT32_MAX),
        .comm = string_copy(field_text(fields, row, "comm") ?: "?"),
        .command = field_strings(fields, row, "command"),
        .cgroup = string_copy(field_text(fields, row, "cgroup")),
        .unit = string_copy(field_text(fields, row, "unit")),
        .container = string_copy(field_text(fields, row, "container")),
        .has_user = json_member(row, "uid") != NULL,
        .uid = (uid_t)field_bounded(fields, row, "uid", UINT32_MAX),
        .gid = (gid_t)field_bounded(fields, row, "gid", UINT32_MAX),
        .from_start = field_bool(fields, row, "from_start"),
        .was_let_go = field_bool(fields, row, "let_go"),
        .scan_asked = field_bool(fields, row, "scan_asked"),
        .withholds_findings = field_bool(fields, row, "findings_withheld"),
        .unread = string_copy(field_text(fields, row, "unread")),
        .start_ns = field_count(fields, row, "start_ns"),
        .end_ns = field_count(fields, row, "end_ns"),
        .overhead_ns = field_count(fields, row, "overhead_ns"),
        .allocators = field_strings(fields, row, "allocators"),
        .notes = field_strings(fields, row, "notes"),
    };

    if (json_member(row, "sampler"))
        facts.sampler = field_choice(fields, row, "sampler", sampler_names, SAMPLER_COUNT);
    read_ending(fields, row, &facts);
    return facts;
}

static struct totals read_totals(struct fields *fields, const struct json_value *object)
{
    return (struct totals){read_tally(fields, object),
                           field_bounded(fields, object, "peak_bytes", DUMP_MAX_LIVE),
                           field_count(fields, object, "peak_time_ns")};
}

static struct totals read_storage_totals(struct fields *fields, const struct json_value *row,
                                         const char *key)
{
    fields_require(fields, row, key);
    return read_totals(fields, field_of_type(fields, row, key, JSON_OBJECT));
}

static named_totals_list read_named_totals(struct fields *fields, const struct json_value *row,
                                           const char *key)
{
    const struct json_value *object = field_of_type(fields, row, key, JSON_OBJECT);
    named_totals_list list = {0};

    JSON_FOR_EACH(member, object) {
        if (member->type != JSON_OBJECT)
            fields_reject(fields, key, "holds something other than objects");
        vector_push(&list, (struct named_totals){member->key, read_totals(fields, member)});
    }
    return list;
}

static struct tick_totals read_tick_totals(struct fields *fields, const struct json_value *row)
{
    const struct json_value *object = field_of_type(fields, row, "frame_marks", JSON_OBJECT);

    return (struct tick_totals){field_count(fields, object, "count"),
                                field_count(fields, object, "worst"),
                                field_count(fields, object, "worst_allocations"),
                                field_count(fields, object, "worst_frees")};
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
    {"processes", 2, read_process, offsetof(struct profile, processes.count)},
};

static void read_process(struct dump_rows *rows, const struct json_value *row)
{
    struct fields *fields = &rows->fields;
    struct profile_process *process = &rows->process;
    struct growth_clock *clock = &process->figures.clock;

    process->facts = read_facts(fields, row);
    process->figures.dropped_events = field_count(fields, row, "dropped_events");
    process->figures.untracked_frees = field_count(fields, row, "untracked_frees");
    process->figures.rss_bytes = field_count(fields, row, "rss_bytes");
    process->figures.hidden_bytes = field_count(fields, row, "hidden_bytes");
    process->figures.pause_ns = field_count(fields, row, "scan_pause_ns");
    process->figures.totals[STORAGE_MALLOC] = read_storage_totals(fields, row, "heap");
    process->figures.totals[STORAGE_MAPPED] = read_storage_totals(fields, row, "mapped");
    process->pools = read_named_totals(fields, row, "pools");
    process->scopes = read_named_totals(fields, row, "scopes");
    process->figures.ticks = read_tick_totals(fields, row);
    profile_process_note_pools(process);
    process->scanned = json_member(json_member(row, "heap"), "scan") != NULL;

    /* Exact figures have no error. The writer would drop one, and so change what it implies. */
    for (size_t i = 0; !process->facts.sampler && i < process->sites.count; i++)
        process->sites.items[i].figures.variances = (struct variances){0};

    /* Without samples, no time is long enough to judge growth. */
    clock->interval_ns = field_bounded(fields, row, "history_interval_ns", DUMP_MAX_LIVE);
    if (clock->interval_ns && process->facts.end_ns > process->facts.start_ns)
        clock->elapsed_ns = process->facts.end_ns - process->facts.start_ns;
    if (clock->count)
        clock->elapsed_ns = MAX(clock->elapsed_ns, (clock->count - 1) * clock->interval_ns);

    fields_require(fields, row, "sites");
    for (size_t i = 0; i < ARRAY_LENGTH(row_kinds); i++) {
        if (row_kinds[i].depth == 4)
            fields_check_taken(fields, row, row_kinds[i].key);
    }
    vector_push(&rows->profile->processes, *process);
    *process = (struct profile_process){0};
}

static void read_row(struct dump_rows *rows, const struct row_kind *kind,
                     const struct json_value *row)
{
    struct fields *fields = &rows->fields;
    const char *owner = kind->depth == 2 ? (char *)rows->profile : (char *)&rows->process;
    size_t index = *(const size_t *)(owner + kind->count_offset);
    size_t process = rows->profile->processes.count;
    size_t limit = kind->read == read_process ? MAX_PROCESSES : MAX_ROWS;

    if (index < limit)
        kind->read(rows, row);
    else
        fields->failed = !error_set(&fields->error, " is past the limit of %zu", limit);
    if (fields->failed && kind->depth == 2)
        error_prefix(&fields->error, ".%s[%zu]", kind->key, index);
    else if (fields->failed)
        error_prefix(&fields->error, ".processes[%zu].%s[%zu]", process, kind->key, index);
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
            if (!rows->fields.failed)
                read_row(rows, kind, object);
            return true;
        }
    }
    return false;
}
