/*
 * mimalloc 3 takes its slabs straight from arenas, whose bitmaps tell which slices are free. A
 * table of two levels leads from a slice to its slab's record, also for a slab outside the arenas.
 * One of the variables points to that table, and others to the arenas.
 */
#include <sys/param.h>

#include "base/word_map.h"
#include "resident/allocators/mimalloc.h"

enum {
    LEAF_SLICES = 1 << 13,
    LEAF_BYTES = LEAF_SLICES * sizeof(uint64_t),
    LEAF_REACH_BITS = 29, /* a leaf is for this many bits of an address */
    ROOT_BYTES = sizeof(uint64_t) << (ARCH_ADDRESS_BITS - LEAF_REACH_BITS),
    RECORDS_TRIED_PER_LEAF = 16,
    ARENA_WORDS = 20,
    CHUNK_SLICES = 512, /* a bitmap has whole chunks of this many bits */
    MAX_CHUNKS = 512,
    /* Slices that are neither free nor in a slab have mimalloc's records, such as a thread's. */
    MAX_OTHER_BYTES = 32 << 20,
};

/* Where memory came from. */
enum source {
    SOURCE_FIRST_OF_KERNEL = 4,
    SOURCE_ARENA = 7,
};

struct origin {
    uint64_t base; /* of the arena, or of the mapping */
    union {
        uint64_t bytes;
        struct {
            uint32_t first_slice, slices;
        };
    };
    uint32_t source;
};

struct slab_record {
    uint64_t thread;
    uint64_t free_list;
    uint16_t used, capacity, reserved, flags;
    uint64_t local_list, remote_list, block_size;
    uint64_t start; /* from 3.4 on, its low half is the distance from the record in words */
    uint64_t links[4];
    union {
        struct origin from_3_4;
        struct {
            uint64_t committed;
            struct origin before_3_4;
        };
    };
};

struct arena {
    struct span span;
    uint64_t free_bitmap;
};

struct mimalloc_3 {
    struct heap_walk *walk;
    VECTOR(struct arena) arenas;
    span_list unused; /* merged: the free slices */
    bool is_before_3_4;
    uint64_t root;
    uint64_t reached;         /* the end of the last slab */
    uint64_t explained_bytes; /* of the arenas: their headers, free slices and slabs */
};

static const struct arena *arena_around(const struct mimalloc_3 *heap, uint64_t address)
{
    VECTOR_FOR_EACH(arena, &heap->arenas) {
        if (span_holds(arena->span, address))
            return arena;
    }
    return NULL;
}

/*
 * An arena starts with its own header. That has the number of its slices and of the header's, and
 * later points to the bitmaps, which lie one after the other. The first is that of free slices. It
 * starts with the number of its chunks, and ends with those.
 */
static void read_arena(struct mimalloc_3 *heap, uint64_t address)
{
    struct heap_walk *walk = heap->walk;
    uint64_t words[ARENA_WORDS];

    if (arena_around(heap, address) || !pages_read(walk->pages, address, words, sizeof(words)) ||
        !span_holds(walk->home, words[3]))
        return;

    /* From 3.2 on, the arena's number comes first. */
    size_t at = words[4] >= CHUNK_SLICES ? 4 : 5;
    uint64_t slices = words[at];
    uint64_t chunks = howmany(slices, CHUNK_SLICES);
    struct span header = {address, address + words[at + 1] * MIMALLOC_SLICE_BYTES};

    if (slices > CHUNK_SLICES * MAX_CHUNKS || words[at + 1] >= slices)
        return;
    while (at < ARENA_WORDS - 1 && (words[at] == address || !span_holds(header, words[at])))
        at++;
    if (at == ARENA_WORDS - 1 || !span_holds(header, words[at + 1]) ||
        words[at + 1] <= words[at] + chunks * CHUNK_SLICES / 8 ||
        pages_word(walk->pages, words[at]) != chunks)
        return;
    vector_push(&heap->arenas, (struct arena){{address, address + slices * MIMALLOC_SLICE_BYTES},
                                              words[at + 1] - chunks * CHUNK_SLICES / 8});
    heap->explained_bytes += pages_count(walk->pages, header);
}

/* Reads the slab that a leaf gives for the slice at `address`. `whole` receives all its memory. */
static bool read_slab(const struct mimalloc_3 *heap, uint64_t entry, uint64_t address,
                      struct mimalloc_slab *slab, struct span *whole)
{
    struct slab_record record = {0};
    size_t size = sizeof(record) - (heap->is_before_3_4 ? 0 : sizeof(record.committed));

    if (!heap_walk_spend(heap->walk, size / sizeof(uint64_t)) ||
        !pages_read(heap->walk->pages, entry, &record, size))
        return false;

    const struct origin *origin = heap->is_before_3_4 ? &record.before_3_4 : &record.from_3_4;
    uint64_t start =
        heap->is_before_3_4 ? record.start : entry + (uint32_t)record.start * sizeof(uint64_t);

    if (origin->source == SOURCE_ARENA) {
        const struct arena *arena = arena_around(heap, origin->base);

        whole->start = origin->base + (uint64_t)origin->first_slice * MIMALLOC_SLICE_BYTES;
        whole->end = whole->start + (uint64_t)origin->slices * MIMALLOC_SLICE_BYTES;
        if (!arena || arena->span.start != origin->base || whole->end > arena->span.end)
            return false;
    } else {
        *whole = (struct span){origin->base, origin->base + origin->bytes};
        if (origin->source < SOURCE_FIRST_OF_KERNEL || origin->source > SOURCE_ARENA ||
            whole->end >> ARCH_ADDRESS_BITS)
            return false;
    }
    *slab = (struct mimalloc_slab){.span = {start, whole->end},
                                   .block_size = record.block_size,
                                   .reserved = record.reserved,
                                   .capacity = record.capacity,
                                   .used = record.used,
                                   .free_lists = {record.free_list, record.local_list},
                                   .remote_list = record.remote_list,
                                   .used_address = entry + offsetof(struct slab_record, used)};
    return span_holds(*whole, address) && span_holds(*whole, start) &&
           mimalloc_slab_is_possible(slab);
}

static uint64_t slice_of_entry(uint64_t leaf_index, uint64_t leaf, uint64_t entry_address)
{
    return (leaf_index << LEAF_REACH_BITS) +
           (entry_address - leaf) / sizeof(uint64_t) * MIMALLOC_SLICE_BYTES;
}

/* Whether this leaf leads to a slab by either layout. It keeps the layout that fits. */
static bool try_leaf(struct mimalloc_3 *heap, uint64_t leaf_index, uint64_t leaf)
{
    struct word_cursor entry = {.rest = {leaf, leaf + LEAF_BYTES}};
    struct mimalloc_slab slab;
    struct span whole;

    for (int tried = 0; tried < RECORDS_TRIED_PER_LEAF && word_cursor_next(heap->walk, &entry);
         tried++) {
        for (int layout = 0; layout < 2; layout++) {
            heap->is_before_3_4 = layout;
            if (read_slab(heap, entry.value, slice_of_entry(leaf_index, leaf, entry.address), &slab,
                          &whole))
                return true;
        }
    }
    return false;
}

static void try_root(struct mimalloc_3 *heap, uint64_t root)
{
    VECTOR_FOR_EACH(arena, &heap->arenas) {
        for (uint64_t i = arena->span.start >> LEAF_REACH_BITS;
             i <= (arena->span.end - 1) >> LEAF_REACH_BITS && heap_walk_spend(heap->walk, 1); i++) {
            uint64_t leaf = pages_word(heap->walk->pages, root + i * sizeof(uint64_t));

            if (leaf && leaf % ARCH_MIN_PAGE_BYTES == 0 && try_leaf(heap, i, leaf)) {
                heap->root = root;
                return;
            }
        }
    }
}

static bool find_arenas_and_root(struct mimalloc_3 *heap)
{
    struct heap_walk *walk = heap->walk;
    struct word_cursor word = {.rest = walk->home};
    word_set pointers = {0};

    while (word_map_count(&pointers) < MIMALLOC_MAX_POINTERS_TRIED &&
           word_cursor_next(walk, &word)) {
        if (word.value % ARCH_MIN_PAGE_BYTES == 0 &&
            proc_maps_find(&walk->pages->image->maps, word.value))
            word_map_obtain(&pointers, word.value);
    }
    WORD_MAP_FOR_EACH(pointer, &pointers) {
        if (*pointer % MIMALLOC_SLICE_BYTES == 0 && heap->arenas.count < MIMALLOC_MAX_ARENAS)
            read_arena(heap, *pointer);
    }
    WORD_MAP_FOR_EACH(pointer, &pointers) {
        if (!heap->root)
            try_root(heap, *pointer);
    }
    word_map_free(&pointers);
    return heap->root != 0;
}

static bool is_free_now(const struct mimalloc_3 *heap, uint64_t address)
{
    const struct arena *arena = arena_around(heap, address);

    if (!arena)
        return false;
    pages_forget_window(heap->walk->pages);

    uint64_t slice = (address - arena->span.start) / MIMALLOC_SLICE_BYTES;
    uint64_t bits = pages_word(heap->walk->pages, arena->free_bitmap + slice / 64 * sizeof(bits));
    return bits >> slice % 64 & 1;
}

/*
 * The bitmaps were read first. A slice that has been taken or freed since then counts as it did
 * at that time. So an entry is doubtful only if it contradicts its slice's bit as that is now.
 */
static void read_entry(struct mimalloc_3 *heap, uint64_t entry, uint64_t address)
{
    struct heap_walk *walk = heap->walk;
    struct span slice = {address, address + MIMALLOC_SLICE_BYTES};
    struct mimalloc_slab slab;
    struct span whole;

    if (!read_slab(heap, entry, address, &slab, &whole) || whole.start < heap->reached) {
        if (!span_list_holds(&heap->unused, address) && !is_free_now(heap, address))
            walk->doubtful_bytes += pages_count(walk->pages, slice);
        return;
    }

    const struct span *unused = span_list_from(&heap->unused, whole.start);

    /* In 3.0, entries can outlive a slab that has become empty. */
    if (unused && unused->start < whole.end) {
        if (slab.used && is_free_now(heap, address))
            walk->doubtful_bytes += pages_count(walk->pages, slice);
        return;
    }
    if (!slab.used && is_free_now(heap, address))
        return;
    heap->reached = whole.end;
    if (arena_around(heap, address))
        heap->explained_bytes += pages_count(walk->pages, whole);
    heap_walk_add_memory(walk, whole);
    for (int reads = 1; !mimalloc_slab_add(walk, &slab); reads++) {
        struct span now;

        if (reads == MIMALLOC_MAX_SLAB_READS || !read_slab(heap, entry, address, &slab, &now) ||
            now.start != whole.start || now.end != whole.end) {
            heap_walk_add_doubtful(walk, whole);
            return;
        }
    }
}

static void read_table(struct mimalloc_3 *heap)
{
    struct heap_walk *walk = heap->walk;
    struct word_cursor slot = {.rest = {heap->root, heap->root + ROOT_BYTES}};

    heap_walk_check_swap(walk, slot.rest);
    while (word_cursor_next(walk, &slot)) {
        uint64_t index = (slot.address - heap->root) / sizeof(uint64_t);
        struct word_cursor entry = {.rest = {slot.value, slot.value + LEAF_BYTES}};

        if (slot.value % ARCH_MIN_PAGE_BYTES || !heap_walk_is_mapped(walk, entry.rest))
            continue;
        heap_walk_add_memory(walk, entry.rest);
        heap_walk_check_swap(walk, entry.rest);
        while (word_cursor_next(walk, &entry)) {
            uint64_t address = slice_of_entry(index, slot.value, entry.address);

            /* The first entry of all leads to an empty slab, so that freeing NULL is harmless. */
            if (address && address >= heap->reached)
                read_entry(heap, entry.value, address);
        }
    }
}

bool mimalloc_walk_version_3(struct heap_walk *walk)
{
    struct mimalloc_3 heap = {.walk = walk};
    uint64_t arena_bytes = 0;

    if (!find_arenas_and_root(&heap)) {
        vector_free(&heap.arenas);
        return false;
    }
    VECTOR_FOR_EACH(arena, &heap.arenas) {
        mimalloc_read_bitmap(walk, arena->free_bitmap, true, arena->span, MIMALLOC_SLICE_BYTES,
                             &heap.unused);
        heap_walk_add_memory(walk, arena->span);
        arena_bytes += pages_count(walk->pages, arena->span);
    }
    span_list_merge(&heap.unused);
    VECTOR_FOR_EACH(span, &heap.unused)
        mimalloc_add_free(walk, *span);
    heap.explained_bytes += pages_count_all(walk->pages, &heap.unused);
    read_table(&heap);
    if (arena_bytes > heap.explained_bytes + MAX_OTHER_BYTES)
        walk->doubtful_bytes = MAX(walk->doubtful_bytes, arena_bytes - heap.explained_bytes);
    vector_free(&heap.arenas);
    vector_free(&heap.unused);
    return true;
}
