#include "ledger/heap/region_table.h"

void region_table_share_zone(void *zone)
{
    owners_add(&((struct zone *)zone)->owners);
}

void region_table_make_private(struct zone *zone)
{
    if (!owners_leave(&zone->owners))
        return;
    for (size_t i = 0; i < ZONE_REGIONS; i++) {
        if (zone->regions[i].map.records)
            owners_add(&zone->regions[i].owners);
    }
    zone->regions = memory_copy(zone->regions, ZONE_REGIONS * sizeof(*zone->regions));
}

static void release_zone(void *item, const void *context __attribute__((unused)))
{
    struct zone *zone = item;

    if (owners_leave(&zone->owners))
        return;
    for (size_t i = 0; i < ZONE_REGIONS; i++)
        shard_free(&zone->regions[i]);
    free(zone->regions);
}

struct word_table *region_table_add(struct region_table *table, const struct item_type *type,
                                    uint64_t address)
{
    struct zone *zone = shared_map_obtain(&table->zones, &zone_type, zone_key(address));

    if (!zone->used_regions++)
        zone->regions = memory_zeroed(ZONE_REGIONS, sizeof(*zone->regions));

    struct word_table *region = region_table_change(table, type, address);

    /* Maps that start at different sizes are not all at their emptiest together. */
    word_table_resize(region, type->size, 4 + region_index(address) % 4);
    return region;
}

void region_table_remove(struct region_table *table, uint64_t address)
{
    struct zone *zone = shared_map_change(&table->zones, &zone_type, zone_key(address));

    region_table_make_private(zone);
    shard_free(&zone->regions[region_index(address)]);
    if (--zone->used_regions)
        return;
    free(zone->regions);
    shared_map_remove(&table->zones, &zone_type, zone);
    table->recent_key = 0;
}

const struct word_table *region_table_next(const struct region_table *table,
                                           struct region_cursor *cursor)
{
    for (;;) {
        size_t index = cursor->region++ % ZONE_REGIONS;

        if (index == 0)
            cursor->zone = shared_map_next(&table->zones, &zone_type, &cursor->zones);
        if (!cursor->zone)
            return NULL;
        if (cursor->zone->regions[index].map.count)
            return &cursor->zone->regions[index].map;
    }
}

static int compare_zones(const void *left, const void *right)
{
    return ORDER(((const struct zone *)left)->key, ((const struct zone *)right)->key);
}

void region_table_visit_in_order(struct region_table *table, region_visitor *visitor, void *context,
                                 bool consume)
{
    VECTOR(struct zone) zones = {0};
    struct shared_map_cursor cursor = {0};

    /* The list becomes an owner of each zone, so that the table can let go of them first. */
    for (const struct zone *zone; (zone = shared_map_next(&table->zones, &zone_type, &cursor));) {
        region_table_share_zone((struct zone *)zone);
        vector_push(&zones, *zone);
    }
    if (consume)
        region_table_free(table);
    vector_sort(&zones, compare_zones);
    VECTOR_FOR_EACH(zone, &zones) {
        for (size_t i = 0; i < ZONE_REGIONS; i++) {
            if (zone->regions[i].map.count)
                visitor(context, &zone->regions[i].map);
        }
        release_zone(zone, NULL);
    }
    vector_free(&zones);
}

struct region_table region_table_copy(struct region_table *table)
{
    table->recent_key = 0;
    return (struct region_table){.zones = shared_map_copy(&table->zones)};
}

void region_table_free(struct region_table *table)
{
    shared_map_free(&table->zones, &zone_type, release_zone);
    table->recent_key = 0;
}
