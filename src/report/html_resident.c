#include "report/html_resident.h"

#include <inttypes.h>

#include "report/advice.h"
#include "report/html_page.h"
#include "report/resident_words.h"

enum {
    NOTABLE_BYTES = 1 << 20
};

static void put_shares(struct json_writer *json, const struct profile_process *process)
{
    const struct resident *start = &process->resident.start;
    const struct resident *end = &process->resident.end;

    json_open(json, "shares", '[');
    for (enum resident_share_kind kind = 0; kind < SHARE_COUNT; kind++) {
        struct resident_share before = words_for_share(start, kind);
        struct resident_share after = words_for_share(end, kind);
        AUTO_FREE char *detail = words_for_share_detail(end, kind);

        json_open(json, NULL, '{');
        json_put_string(json, "label", after.label);
        json_put_string(json, "detail", detail);
        if (start->is_known && before.is_known)
            json_put_number(json, "start", before.bytes);
        if (after.is_known)
            json_put_number(json, "end", after.bytes);
        json_close(json, '}');
    }
    json_close(json, ']');
}

static void put_parts(struct json_writer *json, const resident_parts *parts, bool are_files)
{
    VECTOR_FOR_EACH(part, parts) {
        if (part->bytes < NOTABLE_BYTES)
            break;

        AUTO_FREE char *place = are_files
                                    ? string_format("open as descriptor %" PRIu64, part->place)
                                    : string_format("mapped at 0x%" PRIx64, part->place);

        json_open(json, NULL, '{');
        json_put_string(json, "name", part->name ?: are_files ? "a file" : "anonymous");
        json_put_string(json, "place", place);
        json_put_number(json, "bytes", part->bytes);
        json_close(json, '}');
    }
}

static void put_point(struct json_writer *json, const struct resident_point *point)
{
    const uint64_t values[] = {
        point->time_ns,
        point->knows_free ? point->heap - point->heap_free : 0,
        point->knows_free ? point->heap_free : 0,
        point->knows_free ? 0 : point->heap,
        point->stacks,
        point->mapped,
        point->shared,
        point->files,
    };

    json_open(json, NULL, '[');
    for (size_t i = 0; i < ARRAY_LENGTH(values); i++)
        json_put_number(json, NULL, values[i]);
    json_close(json, ']');
}

/* A dump without a timeline still has its first look and its last. */
static void put_timeline(struct json_writer *json, const struct profile_process *process)
{
    resident_points ends = {0};

    resident_points_add(&ends, &process->resident.start);
    resident_points_add(&ends, &process->resident.end);

    const resident_points *points =
        process->resident.timeline.count ? &process->resident.timeline : &ends;

    json_open(json, "timeline", '[');
    VECTOR_FOR_EACH(point, points)
        put_point(json, point);
    json_close(json, ']');
    vector_free(&ends);
}

static void put_split(struct json_writer *json, const struct profile_process *process)
{
    const struct resident *start = &process->resident.start;
    const struct resident *end = &process->resident.end;
    AUTO_FREE char *total = words_for_resident_total(process);
    string_list advice = advice_for(process);

    json_open(json, "resident", '{');
    json_put_number(json, "bytes", end->total);
    json_put_string(json, "total", total);
    json_put_bool(json, "hasStart", start->is_known && start->time_ns < end->time_ns);
    put_shares(json, process);
    put_timeline(json, process);
    json_put_strings(json, "gaps", &end->gaps);
    json_put_strings(json, "advice", &advice);
    json_open(json, "parts", '[');
    put_parts(json, &end->mappings, false);
    put_parts(json, &end->open_files, true);
    json_close(json, ']');
    json_close(json, '}');
    string_list_free(&advice);
}

static void put_older(struct json_writer *json, struct page *page,
                      const struct profile_process *process)
{
    json_put_bool(json, "olderScanned", process->older.is_scanned);
    json_put_bool(json, "olderOfStart", process->older.is_of_start);
    json_open(json, "older", '[');
    VECTOR_FOR_EACH(class, &process->older.classes) {
        json_open(json, NULL, '{');
        json_put_number(json, "size", class->size);
        json_put_string(json, "type", class->type ?: "");
        json_put_number(json, "blocks", class->amount.blocks);
        json_put_number(json, "bytes", class->amount.bytes);
        json_put_number(json, "pinned", class->pinned_bytes);
        json_put_number(json, "lost", scan_leaked_bytes(&class->scan));
        if (class->holder) {
            AUTO_FREE char *holder = html_words_for_root(page, class->holder);

            json_put_string(json, "holder", holder);
        }
        if (class->resembles) {
            AUTO_FREE char *site = folding_describe_site(
                page->folding, &process->sites.items[class->resembles - 1].stack);

            json_put_string(json, "resembles", site);
        }
        json_close(json, '}');
    }
    json_close(json, ']');
}

void html_put_resident(struct json_writer *json, struct page *page,
                       const struct profile_process *process)
{
    if (process->resident.end.is_known)
        put_split(json, process);
    put_older(json, page, process);
}

void html_put_residence(struct json_writer *json, const struct site_group *group)
{
    const struct site_residence *residence = &group->residence;
    const char *cause = words_for_cause(group->cause, group->growth.trend == TREND_GROWING);

    if (residence->is_known)
        json_put_number(json, "resident", site_group_resident(group));
    if (site_group_is_hollow(group))
        json_put_bool(json, "hollow", true);
    if (residence->pinned_bytes)
        json_put_number(json, "pinned", residence->pinned_bytes);
    if (residence->lost_mappings) {
        json_open(json, "lostMappings", '{');
        json_put_number(json, "count", residence->lost_mappings);
        json_put_number(json, "bytes", residence->lost_mapped_bytes);
        json_close(json, '}');
    }
    if (cause)
        json_put_string(json, "cause", cause);
    if (group->cause == CAUSE_REPLACES)
        json_put_bool(json, "replaces", true);
}
