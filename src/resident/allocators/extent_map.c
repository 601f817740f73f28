#include "resident/allocators/extent_map.h"

#include <sys/param.h>

enum {
    /*
     * The root is mostly zeros, so only the last few words before a stretch of zeros are tried, and
     * the first after it. The leaf for the highest addresses is the root's last word.
     */
    ZERO_STRETCH_BYTES = 512,
    WORDS_BEFORE_ZEROS = 4,
    MAX_LEAVES_TRIED = 1 << 14,
    RECORDS_TRIED_PER_LEAF = 16,
    NEIGHBOURS_TRIED = 16,
    MAX_SECOND_READS = 1 << 14,
    /* With the walk's limit on steps, this keeps the list of runs smaller than the process. */
    STEPS_PER_RUN = 6,
};

static uint64_t page_bytes(const struct extent_map *map)
{
    return UINT64_C(1) << map->format->page_bits;
}

static struct span table_at(uint64_t address, unsigned bits)
{
    return (struct span){address, address + (sizeof(uint64_t) << bits)};
}

static bool may_be_leaf(const struct extent_map *map, uint64_t address)
{
    return address % sizeof(uint64_t) == 0 &&
           heap_walk_is_mapped(map->walk, table_at(address, map->format->leaf_bits));
}

/* Returns the span that the record claims, or an empty one. */
static struct span read_record(struct extent_map *map, uint64_t address, uint64_t *record)
{
    if (!pages_read(map->walk->pages, address, record, map->format->record_words * sizeof(*record)))
        return (struct span){0};

    struct span span = map->format->span_of(record, map->format->page_bits);
    return span.start < span.end && span.end >> ARCH_ADDRESS_BITS == 0 ? span : (struct span){0};
}

/*
 * If the word at `slot` points to a leaf, a record there tells which addresses that leaf is for,
 * and so where the root begins. Returns 0 if it does not.
 */
static uint64_t root_around(struct extent_map *map, uint64_t slot, uint64_t leaf)
{
    const struct extent_format *format = map->format;
    struct word_cursor entry = {.rest = table_at(leaf, format->leaf_bits)};
    uint64_t record[EXTENT_MAX_RECORD_WORDS];
    uint64_t previous = 0;

    for (int tried = 0; tried < RECORDS_TRIED_PER_LEAF && word_cursor_next(map->walk, &entry);) {
        if (entry.value == previous)
            continue;
        previous = entry.value;
        tried++;

        uint64_t page =
            read_record(map, entry.value & format->record_mask, record).start >> format->page_bits;
        uint64_t root = slot - (page >> format->leaf_bits) * sizeof(uint64_t);

        if (page && page % (1U << format->leaf_bits) == (entry.address - leaf) / sizeof(uint64_t) &&
            span_holds(map->walk->home, root) &&
            table_at(root, format->root_bits).end <= map->walk->home.end)
            return root;
    }
    return 0;
}

static uint64_t try_slot(struct extent_map *map, uint64_t slot, uint64_t value, size_t *tried)
{
    if (!may_be_leaf(map, value))
        return 0;
    ++*tried;
    return root_around(map, slot, value);
}

static uint64_t find_root(struct extent_map *map)
{
    struct word_cursor word = {.rest = map->walk->home};
    struct {
        uint64_t address;
        uint64_t value;
    } recent[WORDS_BEFORE_ZEROS] = {0};
    size_t count = 0;
    size_t tried = 0;

    for (bool has_more = true; has_more && tried < MAX_LEAVES_TRIED;) {
        uint64_t previous = word.address;

        has_more = word_cursor_next(map->walk, &word);
        if (!has_more || word.address - previous > ZERO_STRETCH_BYTES) {
            uint64_t root = 0;

            for (size_t i = 0; !root && i < MIN(count, ARRAY_LENGTH(recent)); i++)
                root = try_slot(map, recent[i].address, recent[i].value, &tried);
            if (!root && has_more)
                root = try_slot(map, word.address, word.value, &tried);
            if (root)
                return root;
            count = 0;
        }
        recent[count % ARRAY_LENGTH(recent)].address = word.address;
        recent[count++ % ARRAY_LENGTH(recent)].value = word.value;
    }
    return 0;
}

static void read_leaf(struct extent_map *map, struct span leaf, uint64_t first_page)
{
    struct word_cursor entry = {.rest = leaf};

    while (word_cursor_next(map->walk, &entry)) {
        uint64_t record = entry.value & map->format->record_mask;
        uint64_t start = (first_page + (entry.address - leaf.start) / sizeof(uint64_t))
                         << map->format->page_bits;
        struct span page = {start, start + page_bytes(map)};

        if (map->runs.count && vector_last(&map->runs)->record == record)
            vector_last(&map->runs)->span.end = page.end;
        else if (record && heap_walk_spend(map->walk, STEPS_PER_RUN))
            vector_push(&map->runs, (struct extent){page, .record = record});
    }
}

bool extent_map_open(struct extent_map *map)
{
    map->root = find_root(map);
    if (!map->root) {
        heap_walk_check_swap(map->walk, map->walk->home);
        return false;
    }

    struct word_cursor slot = {.rest = table_at(map->root, map->format->root_bits)};

    heap_walk_check_swap(map->walk, slot.rest);
    while (word_cursor_next(map->walk, &slot)) {
        struct span leaf = table_at(slot.value, map->format->leaf_bits);

        /* A leaf that is newer than the list of mappings is for memory that is not counted. */
        if (!may_be_leaf(map, slot.value))
            continue;
        vector_push(&map->leaves, leaf);
        heap_walk_check_swap(map->walk, leaf);
        read_leaf(map, leaf,
                  (slot.address - map->root) / sizeof(uint64_t) << map->format->leaf_bits);
    }
    return true;
}

static bool leads_to(const struct extent_map *map, const struct extent *near, uint64_t address)
{
    const struct extent *run =
        span_holds(near->span, address) ? near : vector_floor(&map->runs, span.start, address);

    return run && run->record == near->record && address < run->span.end;
}

struct record_place {
    uint64_t record;
    size_t run;
};

static int compare_places(const void *left, const void *right)
{
    return ORDER(((const struct record_place *)left)->record,
                 ((const struct record_place *)right)->record);
}

static int compare_extents(const void *left, const void *right)
{
    return ORDER(((const struct extent *)left)->span.start,
                 ((const struct extent *)right)->span.start);
}

/* Reads the records in order of their own addresses, which takes the fewest system calls. */
static void read_records(struct extent_map *map)
{
    VECTOR(struct record_place) places = {0};
    uint64_t record[EXTENT_MAX_RECORD_WORDS];

    vector_reserve(&places, map->runs.count);
    vector_reserve(&map->extents, map->runs.count);
    for (size_t i = 0; i < map->runs.count; i++) {
        vector_push(&places, (struct record_place){map->runs.items[i].record, i});
        vector_push(&map->extents, (struct extent){0});
    }
    vector_sort(&places, compare_places);
    VECTOR_FOR_EACH(place, &places) {
        const struct extent *run = &map->runs.items[place->run];
        struct extent extent = {read_record(map, run->record, record), .record = run->record};

        if (extent.span.end && span_holds(run->span, extent.span.start) &&
            leads_to(map, run, extent.span.end - 1) &&
            map->format->describe(map->context, record, &extent))
            map->extents.items[place->run] = extent;
    }
    vector_free(&places);
}

static void drop_unread_and_overlapping(extent_list *extents)
{
    size_t kept = 0;

    VECTOR_FOR_EACH(extent, extents) {
        if (extent->use != EXTENT_UNREAD &&
            (!kept || extents->items[kept - 1].span.end <= extent->span.start))
            extents->items[kept++] = *extent;
    }
    extents->count = kept;
}

/* Looks one page up afresh. A leaf never moves, so the last one is remembered. */
static bool read_again(struct extent_map *map, uint64_t address, struct extent *extent)
{
    const struct extent_format *format = map->format;
    struct resident_pages *pages = map->walk->pages;
    uint64_t page = address >> format->page_bits;
    uint64_t slot = map->root + (page >> format->leaf_bits) * sizeof(uint64_t);
    uint64_t record[EXTENT_MAX_RECORD_WORDS];

    if (address >> ARCH_ADDRESS_BITS || map->second_reads == MAX_SECOND_READS)
        return false;
    if (slot != map->last_slot)
        map->last_leaf = pages_word(pages, slot);
    map->last_slot = slot;

    uint64_t entry =
        pages_word(pages, map->last_leaf + page % (1U << format->leaf_bits) * sizeof(uint64_t));

    map->second_reads += entry != 0;
    *extent = (struct extent){.record = entry & format->record_mask};
    extent->span = read_record(map, extent->record, record);
    return extent->span.end && span_holds(extent->span, address) &&
           format->describe(map->context, record, extent);
}

static struct span overlap(struct span left, struct span right)
{
    return (struct span){MAX(left.start, right.start), MIN(left.end, right.end)};
}

/* If the extent at `address` now covers an end of the space, takes that part of the space. */
static bool narrow_space(struct extent_map *map, struct span *space, uint64_t address)
{
    struct extent extent;

    if (space->start >= space->end || !read_again(map, address, &extent))
        return false;
    extent.span = overlap(extent.span, *space);
    if (extent.span.start >= extent.span.end)
        return false;
    if (extent.span.start == space->start)
        space->start = extent.span.end;
    else if (extent.span.end == space->end)
        space->end = extent.span.start;
    else
        return false;
    vector_push(&map->extents, extent);
    return true;
}

static void narrow_from_ends(struct extent_map *map, struct span *space)
{
    while (narrow_space(map, space, space->start) || narrow_space(map, space, space->end - 1))
        continue;
}

/*
 * The part of a space that had entries, and so is the allocator's. Only the ends of a run count,
 * since in between it may have empty entries for the memory of others.
 */
static struct span find_hole(const struct extent_map *map, struct span space)
{
    const struct extent *run = vector_floor(&map->runs, span.start, space.start) ?: map->runs.items;
    struct span hole = {UINT64_MAX, 0};

    for (; run < map->runs.items + map->runs.count && run->span.start < space.end; run++) {
        const uint64_t ends[] = {run->span.start, run->span.end - page_bytes(map)};

        for (size_t i = 0; i < ARRAY_LENGTH(ends); i++) {
            if (span_holds(space, ends[i]))
                hole = (struct span){MIN(hole.start, ends[i]), ends[i] + page_bytes(map)};
        }
    }
    return hole;
}

static void fill_hole(struct extent_map *map, struct span space)
{
    struct span hole = find_hole(map, space);
    struct extent extent;

    for (uint64_t at = hole.start;
         at < hole.end && map->second_reads < MAX_SECOND_READS && heap_walk_spend(map->walk, 1);) {
        if (!read_again(map, at, &extent)) {
            at += page_bytes(map);
            continue;
        }
        extent.span = overlap(extent.span, space);
        heap_walk_add_doubtful(map->walk, (struct span){hole.start, extent.span.start});
        vector_push(&map->extents, extent);
        at = hole.start = space.start = extent.span.end;
    }
    heap_walk_add_doubtful(map->walk, hole);
}

/*
 * A space between two extents is the memory of others, or else extents that were split or merged
 * while they were read. It may now have records of its own, or be a part of an extent that
 * has swallowed several neighbours.
 */
static void read_spaces_again(struct extent_map *map)
{
    size_t count = map->extents.count;

    for (size_t i = 0; i <= count; i++) {
        struct span space = {i ? map->extents.items[i - 1].span.end : 0,
                             i < count ? map->extents.items[i].span.start : UINT64_MAX};

        narrow_from_ends(map, &space);
        for (size_t step = 0; step < NEIGHBOURS_TRIED && space.start < space.end; step++) {
            if (step < i)
                narrow_space(map, &space, map->extents.items[i - 1 - step].span.start);
            if (i + step < count)
                narrow_space(map, &space, map->extents.items[i + step].span.end - 1);
        }
        narrow_from_ends(map, &space);
        if (space.start < space.end)
            fill_hole(map, space);
    }
    if (map->extents.count > count)
        vector_sort(&map->extents, compare_extents);
}

void extent_map_read(struct extent_map *map)
{
    struct heap_walk *walk = map->walk;

    if (!map->runs.count)
        return;
    read_records(map);
    drop_unread_and_overlapping(&map->extents);
    read_spaces_again(map);
    VECTOR_FOR_EACH(extent, &map->extents) {
        bool is_in_use = extent->use == EXTENT_IN_USE;
        uint64_t bytes =
            is_in_use && !extent->free_bytes ? 0 : pages_count(walk->pages, extent->span);

        heap_walk_add_memory(walk, extent->span);
        walk->free_bytes += is_in_use ? MIN(bytes, extent->free_bytes) : bytes;
        walk->releasable_bytes += extent->use == EXTENT_FREE ? bytes : 0;
    }
}

const struct extent *extent_map_find_block(const struct extent_map *map, struct span block,
                                           unsigned size_class)
{
    const struct extent *extent = vector_floor(&map->extents, span.start, block.start);

    return extent && extent->use == EXTENT_IN_USE && extent->size_class == size_class &&
                   block.start < block.end && block.end <= extent->span.end
               ? extent
               : NULL;
}

void extent_map_free(struct extent_map *map)
{
    vector_free(&map->leaves);
    vector_free(&map->runs);
    vector_free(&map->extents);
}
