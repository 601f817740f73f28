#include "resident/allocators/extent_map.h"

#include <sys/param.h>

enum {
    /* The root is mostly zeros, so only the last few words before a stretch of zeros are tried. */
    ZERO_STRETCH_BYTES = 512,
    WORDS_BEFORE_ZEROS = 4,
    MAX_LEAVES_TRIED = 1 << 14,
    RECORDS_TRIED_PER_LEAF = 16,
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

    struct span span = map->format->span_of(record);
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
            for (size_t i = 0; i < MIN(count, ARRAY_LENGTH(recent)); i++) {
                if (!may_be_leaf(map, recent[i].value))
                    continue;
                tried++;

                uint64_t root = root_around(map, recent[i].address, recent[i].value);
                if (root)
                    return root;
            }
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

/*
 * The allocator's memory that no extent covers. Only the ends of a run are sure to be that: in
 * between it may have empty entries for memory of others.
 */
static span_list find_holes(const struct extent_map *map)
{
    span_list holes = {0};
    size_t next = 0; /* the first extent that ends after the page */
    size_t next_of_hole = SIZE_MAX;

    for (size_t i = 0; i < 2 * map->runs.count; i++) {
        struct span run = map->runs.items[i / 2].span;
        uint64_t page = i % 2 ? run.end - page_bytes(map) : run.start;

        while (next < map->extents.count && map->extents.items[next].span.end <= page)
            next++;
        if (next < map->extents.count && map->extents.items[next].span.start <= page)
            continue;
        if (next != next_of_hole)
            vector_push(&holes, (struct span){page, page});
        vector_last(&holes)->end = page + page_bytes(map);
        next_of_hole = next;
    }
    return holes;
}

/* Looks one page up afresh. */
static bool read_again(struct extent_map *map, uint64_t address, struct extent *extent)
{
    const struct extent_format *format = map->format;
    struct resident_pages *pages = map->walk->pages;
    uint64_t page = address >> format->page_bits;
    uint64_t record[EXTENT_MAX_RECORD_WORDS];
    uint64_t leaf = pages_word(pages, map->root + (page >> format->leaf_bits) * sizeof(uint64_t));
    uint64_t entry = pages_word(pages, leaf + page % (1U << format->leaf_bits) * sizeof(uint64_t));

    *extent = (struct extent){.record = entry & format->record_mask};
    extent->span = read_record(map, extent->record, record);
    return extent->span.end && span_holds(extent->span, address) &&
           format->describe(map->context, record, extent);
}

/* An extent that was split or merged between the reads of its entry and its record is a hole. */
static void fill_hole(struct extent_map *map, struct span hole, size_t *reads_left)
{
    struct extent extent;

    for (uint64_t at = hole.start; at < hole.end && *reads_left; --*reads_left) {
        if (!read_again(map, at, &extent)) {
            at += page_bytes(map);
            continue;
        }
        extent.span =
            (struct span){MAX(extent.span.start, hole.start), MIN(extent.span.end, hole.end)};
        heap_walk_add_doubtful(map->walk, (struct span){hole.start, extent.span.start});
        vector_push(&map->extents, extent);
        at = hole.start = extent.span.end;
    }
    heap_walk_add_doubtful(map->walk, hole);
}

void extent_map_read(struct extent_map *map)
{
    struct heap_walk *walk = map->walk;
    size_t reads_left = MAX_SECOND_READS;

    read_records(map);
    drop_unread_and_overlapping(&map->extents);

    span_list holes = find_holes(map);

    VECTOR_FOR_EACH(hole, &holes)
        fill_hole(map, *hole, &reads_left);
    if (holes.count)
        vector_sort(&map->extents, compare_extents);
    vector_free(&holes);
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
