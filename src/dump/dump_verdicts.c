#include "dump/dump_verdicts.h"

void dump_put_holder(struct json_writer *json, const struct profile_holder *holder)
{
    if (!holder)
        return;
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

struct amount dump_read_amount(struct members *members, const struct json_value *object)
{
    return (struct amount){member_bounded(members, object, "blocks", DUMP_MAX_LIVE),
                           member_bounded(members, object, "bytes", DUMP_MAX_LIVE)};
}

struct scan_figures dump_read_scan(struct members *members, const struct json_value *row,
                                   struct amount live)
{
    const struct json_value *scan = member_of_type(members, row, "scan", JSON_OBJECT);
    struct scan_figures figures = {0};
    struct amount sum = {0};

    for (size_t i = 0; scan && live.blocks && i < REACH_COUNT; i++) {
        figures.amounts[i] = dump_read_amount(
            members, member_of_type(members, scan, reachability_names[i], JSON_OBJECT));
        amount_add(&sum, figures.amounts[i]);
    }
    if (sum.bytes > live.bytes || sum.blocks > live.blocks)
        members_reject(members, "scan", "adds up to more than is live");
    return figures;
}

const struct profile_holder *dump_read_holder(struct members *members, const struct json_value *row,
                                              struct arena *arena)
{
    const struct json_value *object = member_of_type(members, row, "held_by", JSON_OBJECT);

    if (!object)
        return NULL;

    struct profile_holder holder = {
        .root = member_choice(members, object, "root", root_kind_names, ROOT_KIND_COUNT),
        .name = member_text(members, object, "name"),
        .tid = (uint32_t)member_bounded(members, object, "thread", UINT32_MAX),
        .shortened = member_bool(members, object, "shortened"),
    };
    holder.sites = member_indexes(members, object, "sites", arena, &holder.site_count);
    return arena_copy(arena, &holder, sizeof(holder));
}
