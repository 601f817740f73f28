#include "dump/dump_resident.h"

#include "dump/dump_parts.h"
#include "dump/dump_verdicts.h"

static void put_if_known(struct json_writer *json, const char *key, bool is_known, uint64_t value)
{
    if (is_known)
        json_put_number(json, key, value);
    else
        json_put_null(json, key);
}

static void put_parts(struct json_writer *json, const char *key, const resident_parts *parts,
                      bool are_files)
{
    json_open(json, key, '[');
    VECTOR_FOR_EACH(part, parts) {
        json_open(json, NULL, '{');
        json_put_string(json, "name", part->name);
        if (are_files)
            json_put_number(json, "descriptor", part->place);
        else
            json_put_hex(json, "address", part->place);
        json_put_number(json, "bytes", part->bytes);
        json_close(json, '}');
    }
    json_close(json, ']');
}

static void put_moment(struct json_writer *json, const char *key, const struct resident *resident)
{
    if (!resident->is_known) {
        json_put_null(json, key);
        return;
    }
    json_open(json, key, '{');
    dump_put_fields(json, &resident_fields, resident, false);
    put_if_known(json, "heap_free", resident->knows_free, resident->heap_free);
    put_if_known(json, "heap_releasable", resident->knows_free, resident->heap_releasable);
    put_if_known(json, "swapped", !resident->is_from_core, resident->swapped);
    if (resident->is_from_core)
        json_put_bool(json, "from_core", true);
    if (resident->keeper)
        json_put_string(json, "allocator", heap_keeper_names[resident->keeper]);
    if (resident->runtime)
        json_put_string(json, "runtime", runtime_names[resident->runtime]);
    put_parts(json, "largest_mappings", &resident->mappings, false);
    put_parts(json, "open_files", &resident->open_files, true);
    json_put_strings(json, "gaps", &resident->gaps);
    json_close(json, '}');
}

void dump_put_resident(struct json_writer *json, const struct profile_process *process)
{
    if (!process->resident.end.is_known)
        return;
    json_open(json, "resident", '{');
    put_moment(json, "start", &process->resident.start);
    put_moment(json, "end", &process->resident.end);
    json_close(json, '}');
}

void dump_put_resident_timeline(struct json_writer *json, const struct profile_process *process)
{
    if (!process->resident.timeline.count)
        return;
    json_open(json, "resident_timeline", '[');
    VECTOR_FOR_EACH(point, &process->resident.timeline) {
        dump_open_row(json);
        dump_put_fields(json, &resident_point_fields, point, false);
        put_if_known(json, "heap_free", point->knows_free, point->heap_free);
        json_close(json, '}');
    }
    json_close(json, ']');
}

static void put_class(struct json_writer *json, const struct profile_older *class, bool is_scanned)
{
    dump_open_row(json);
    json_put_number(json, "size", class->size);
    json_put_string(json, "type", class->type);
    dump_put_amount(json, class->amount);
    if (class->pinned_bytes)
        json_put_number(json, "pinned_bytes", class->pinned_bytes);
    dump_put_scan(json, is_scanned ? &class->scan : NULL);
    dump_put_holder(json, class->holder);
    put_if_known(json, "resembles", class->resembles, class->resembles - 1);
    json_close(json, '}');
}

void dump_put_older(struct json_writer *json, const struct profile_process *process)
{
    const struct profile_older_blocks *older = &process->older;

    if (!older->is_known)
        return;
    json_put_string(json, "older_as_of", older->is_of_start ? "start" : "end");
    json_put_bool(json, "older_scanned", older->is_scanned);
    json_open(json, "older", '[');
    VECTOR_FOR_EACH(class, &older->classes)
        put_class(json, class, older->is_scanned);
    json_close(json, ']');
}

static resident_parts read_parts(struct members *members, const struct json_value *object,
                                 const char *key, bool are_files)
{
    const struct json_value *array = member_of_type(members, object, key, JSON_ARRAY);
    resident_parts parts = {0};

    JSON_FOR_EACH(item, array) {
        if (item->type != JSON_OBJECT)
            members_reject(members, key, "holds something other than objects");
        else
            resident_parts_offer(&parts, member_text(members, item, "name"),
                                 are_files ? member_bounded(members, item, "descriptor", UINT32_MAX)
                                           : member_hex(members, item, "address"),
                                 member_bounded(members, item, "bytes", DUMP_MAX_LIVE));
    }
    return parts;
}

static size_t read_choice(struct members *members, const struct json_value *object, const char *key,
                          const char *const *names, size_t count)
{
    return json_member(object, key) ? member_choice(members, object, key, names, count) : 0;
}

static struct resident read_moment(struct members *members, const struct json_value *both,
                                   const char *key)
{
    const struct json_value *object = member_of_type(members, both, key, JSON_OBJECT);

    if (!object)
        return (struct resident){0};

    struct resident resident = {
        .is_known = true,
        .is_from_core = member_bool(members, object, "from_core"),
        .knows_free = json_member(object, "heap_free") != NULL,
        .heap_free = member_bounded(members, object, "heap_free", DUMP_MAX_LIVE),
        .keeper = read_choice(members, object, "allocator", heap_keeper_names, KEEPER_COUNT),
        .runtime = read_choice(members, object, "runtime", runtime_names, RUNTIME_COUNT),
        .mappings = read_parts(members, object, "largest_mappings", false),
        .open_files = read_parts(members, object, "open_files", true),
        .gaps = member_strings(members, object, "gaps"),
    };

    resident.heap_releasable =
        member_bounded(members, object, "heap_releasable", resident.heap_free);
    if (!resident.is_from_core)
        resident.swapped = member_bounded(members, object, "swapped", DUMP_MAX_LIVE);
    dump_read_fields(members, object, &resident_fields, &resident);
    if (resident.heap_free > resident.heap)
        members_reject(members, "resident", "has more free heap than heap");
    return resident;
}

void dump_read_resident(struct members *members, const struct json_value *row,
                        struct profile_process *process)
{
    const struct json_value *both = member_of_type(members, row, "resident", JSON_OBJECT);
    struct profile_older_blocks *older = &process->older;

    process->resident.end = read_moment(members, both, "end");
    if (process->resident.end.is_known)
        process->resident.start = read_moment(members, both, "start");
    older->is_known = json_member(row, "older") != NULL;
    older->is_of_start = strcmp(member_text(members, row, "older_as_of") ?: "", "start") == 0;
    older->is_scanned = older->is_known && member_bool(members, row, "older_scanned");
    for (size_t i = 0; !older->is_scanned && i < older->classes.count; i++)
        older->classes.items[i].scan = (struct scan_figures){0};
}

void dump_read_resident_point(struct members *members, const struct json_value *row,
                              resident_points *timeline)
{
    struct resident_point point = {.knows_free = json_member(row, "heap_free") != NULL};

    dump_read_fields(members, row, &resident_point_fields, &point);
    point.heap_free = member_bounded(members, row, "heap_free", point.heap);
    if (timeline->count && point.time_ns < vector_last(timeline)->time_ns)
        members_reject(members, "time_ns", "goes back in time");
    vector_push(timeline, point);
}

struct profile_older dump_read_older(struct members *members, const struct json_value *row,
                                     struct arena *arena)
{
    struct profile_older class = {
        .size = member_bounded(members, row, "size", DUMP_MAX_LIVE),
        .type = member_text(members, row, "type"),
        .amount = dump_read_amount(members, row),
        .pinned_bytes = member_bounded(members, row, "pinned_bytes", DUMP_MAX_LIVE),
        .holder = dump_read_holder(members, row, arena),
    };

    class.scan = dump_read_scan(members, row, class.amount);
    if (json_member(row, "resembles"))
        class.resembles = (uint32_t)member_bounded(members, row, "resembles", UINT32_MAX - 1) + 1;
    if (class.holder && class.holder->site_count)
        members_reject(members, "held_by.sites", "must be empty for older blocks");
    return class;
}
