/*
 * A small word table for each region of addresses. Neighbouring records share one that is in the
 * cache, growth neither stalls the ring nor doubles memory, and a change after a fork copies
 * little.
 *
 * The regions of a zone lie in an array, and zones are found by hash. Copies of a table share the
 * zones and the regions that neither has changed. A zeroed table is empty.
 */
#pragma once

#include "base/shared_map.h"

enum {
    REGION_BITS = 16,
    ZONE_BITS = 22,
    ZONE_REGIONS = 1 << (ZONE_BITS - REGION_BITS),
};

struct zone {
    uint64_t key;
    struct shard *regions;
    struct owners owners;
    size_t used_regions;
};

struct region_table {
    struct shared_map zones;
    /* The zone that was changed last, which no copy shares. The key is 0 if there is none. */
    uint64_t recent_key;
    struct shard *recent_regions;
};

void region_table_share_zone(void *zone);

static const struct item_type zone_type = {sizeof(struct zone), region_table_share_zone};

static inline uint64_t zone_key(uint64_t address)
{
    return (address >> ZONE_BITS) + 1;
}

static inline size_t region_index(uint64_t address)
{
    return (address >> REGION_BITS) % ZONE_REGIONS;
}

/* NULL or an empty map if the region has no records. */
SHARED_INLINE const struct word_table *region_table_find(const struct region_table *table,
                                                         uint64_t address)
{
    if (table->recent_key == zone_key(address))
        return &table->recent_regions[region_index(address)].map;

    const struct zone *zone = shared_map_find(&table->zones, &zone_type, zone_key(address));

    return zone ? &zone->regions[region_index(address)].map : NULL;
}

/* Afterwards no other table sees a change to the zone's array. */
void region_table_make_private(struct zone *zone);

/* The same for writing. Only region_table_add may give an empty map its first record. */
SHARED_INLINE struct word_table *region_table_change(struct region_table *table,
                                                     const struct item_type *type, uint64_t address)
{
    if (table->recent_key != zone_key(address)) {
        struct zone *zone = shared_map_change(&table->zones, &zone_type, zone_key(address));

        if (!zone)
            return NULL;
        if (zone->owners.count)
            region_table_make_private(zone);
        table->recent_key = zone->key;
        table->recent_regions = zone->regions;
    }

    struct shard *region = &table->recent_regions[region_index(address)];

    if (region->owners.count)
        shard_make_private(region, type);
    return &region->map;
}

/* For a region that is to get its first record, and for one that has lost its last. */
struct word_table *region_table_add(struct region_table *table, const struct item_type *type,
                                    uint64_t address);
void region_table_remove(struct region_table *table, uint64_t address);

struct region_cursor {
    struct shared_map_cursor zones;
    const struct zone *zone;
    size_t region;
};

/* Iterates over the regions that have records, from a zeroed cursor. Returns NULL at the end. */
const struct word_table *region_table_next(const struct region_table *table,
                                           struct region_cursor *cursor);

typedef void region_visitor(void *context, const struct word_table *region);

/* Visits the same regions in order of address. `consume` empties the table as it goes. */
void region_table_visit_in_order(struct region_table *table, region_visitor *visitor, void *context,
                                 bool consume);

struct region_table region_table_copy(struct region_table *table);
void region_table_free(struct region_table *table);
