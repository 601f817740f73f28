#include "scan/block_finder.h"

#include <sys/param.h>

#include "scan/tagged_word.h"

enum {
    ZONE_BITS = 24,
    SMALLEST_SLOT_BITS = 10,
    LARGE_BYTES = 4096,
};

/* It has about as many slots as blocks, so a sparse heap needs no more of them than a dense one. */
struct finder_zone {
    uint64_t key;
    uint32_t first_slot;
    uint32_t slot_bits; /* a slot covers two to the power of this many bytes */
};

/* A word that may be a pointer. */
struct candidate {
    uint32_t word;
    uint32_t slot;
};

static uint64_t zone_key(uint64_t address)
{
    return (address >> ZONE_BITS) + 1;
}

/* The blocks from `first` up to `end` are all that start in one zone. */
static void add_zone(struct block_finder *finder, uint32_t first, uint32_t end)
{
    const struct listed_block *blocks = finder->blocks->items;
    uint64_t start = (uint64_t)blocks[first].address >> ZONE_BITS << ZONE_BITS;
    uint32_t bits = ZONE_BITS;

    while (bits > SMALLEST_SLOT_BITS && 1U << (ZONE_BITS - bits) < end - first)
        bits--;
    /* A map that is mostly empty spares the search its mispredicted branches. */
    word_map_reserve(&finder->zones, 2 * word_map_count(&finder->zones));
    *word_map_obtain(&finder->zones, zone_key(start)) =
        (struct finder_zone){zone_key(start), (uint32_t)finder->slots.count, bits};
    /* One more slot marks the end of the last. */
    for (uint64_t offset = 0; offset <= 1U << ZONE_BITS; offset += 1U << bits) {
        while (first < end && blocks[first].address < start + offset)
            first++;
        vector_push(&finder->slots, first);
    }
}

void block_finder_init(struct block_finder *finder, const block_list *blocks)
{
    uint32_t first_in_zone = 0;

    /* Slot 0 has no blocks, and stands for every zone in which none starts. */
    *finder = (struct block_finder){.blocks = blocks,
                                    .lowest = blocks->count ? blocks->items[0].address : 0};
    vector_append(&finder->slots, ((uint32_t[]){0, 0}), 2);
    for (uint32_t i = 0; i < blocks->count; i++) {
        const struct listed_block *block = &blocks->items[i];
        uint64_t next = i + 1 < blocks->count ? (uint64_t)block[1].address : UINT64_MAX;
        uint64_t end = (uint64_t)block->address + (uint64_t)block->size;

        /* Blocks overlap if a free was missed, or if one allocator carves up another's block. */
        if (zone_key(end) != zone_key(block->address) || (block->size > LARGE_BYTES && end > next))
            vector_push(&finder->wide, (struct wide_block){block->address, i});
        if (zone_key(next) != zone_key(block->address)) {
            add_zone(finder, first_in_zone, i + 1);
            first_in_zone = i + 1;
        }
        for (uint64_t tract = (uint64_t)block->address >> FINDER_TRACT_BITS;
             tract <= end >> FINDER_TRACT_BITS; tract++)
            finder->tract_has_blocks[tract % FINDER_TRACTS] = true;
        tagged_word_note_extent(&finder->high, (struct span){block->address, end});
        finder->extent = MAX(finder->extent, end + 1 - finder->lowest);
    }
}

static inline uint32_t slot_of(const struct block_finder *finder, uint64_t word)
{
    const struct finder_zone *zone = word_map_find(&finder->zones, zone_key(word));

    return zone ? zone->first_slot + (uint32_t)(word % (1U << ZONE_BITS) >> zone->slot_bits) : 0;
}

/* The last block to start before a slot may reach into it, so a search begins with that one. */
static inline uint32_t first_of(const uint32_t *slot)
{
    return slot[0] - (slot[0] > 0);
}

/* The last of a slot's blocks that starts at or before the word, or else the first of them. */
static inline uint32_t search_slot(const struct listed_block *blocks, const uint32_t *slot,
                                   uint64_t word)
{
    uint32_t index = first_of(slot);

    /* The comparison chooses a value and not a branch, since it cannot be predicted. */
    for (uint32_t count = slot[1] - index; count > 1; count -= count / 2)
        index += count / 2 & -(uint32_t)(blocks[index + count / 2].address <= word);
    return index;
}

static inline bool points_into(const struct listed_block *blocks, uint32_t index, uint64_t word,
                               struct edge *edge)
{
    uint64_t offset = word - (uint64_t)blocks[index].address;
    uint64_t size = blocks[index].size;

    *edge = (struct edge){index, offset == 0      ? POINTER_START
                                 : offset == 8    ? POINTER_SECOND_WORD
                                 : offset == size ? POINTER_DISGUISED
                                                  : POINTER_INTERIOR};
    return offset <= size;
}

static bool points_into_wide(const struct block_finder *finder, uint64_t word, struct edge *edge)
{
    const struct wide_block *wide = vector_floor(&finder->wide, address, word);

    return wide && points_into(finder->blocks->items, wide->index, word, edge);
}

/* Each loop asks for the memory that the next one reads. */
size_t block_finder_find(const struct block_finder *finder, const uint64_t *words, size_t count,
                         struct found_pointer *found)
{
    const struct listed_block *blocks = finder->blocks->items;
    const uint32_t *slots = finder->slots.items;
    struct candidate candidates[FINDER_BATCH_WORDS];
    size_t candidate_count = 0;
    size_t found_count = 0;

    for (uint32_t i = 0; i < count; i++) {
        uint64_t word = tagged_word_address(words[i], finder->high);

        if (finder->tract_has_blocks[(word >> FINDER_TRACT_BITS) % FINDER_TRACTS] &&
            word - finder->lowest < finder->extent) {
            uint32_t slot = slot_of(finder, word);

            __builtin_prefetch(&slots[slot]);
            candidates[candidate_count++] = (struct candidate){i, slot};
        }
    }
    for (size_t i = 0; i < candidate_count; i++) {
        const uint32_t *slot = &slots[candidates[i].slot];

        __builtin_prefetch(&blocks[first_of(slot)]);
        __builtin_prefetch(&blocks[(slot[0] + slot[1]) / 2]);
    }
    for (size_t i = 0; i < candidate_count; i++) {
        uint64_t word = tagged_word_address(words[candidates[i].word], finder->high);
        uint32_t index = search_slot(blocks, &slots[candidates[i].slot], word);
        struct edge edge;

        if (!points_into(blocks, index, word, &edge) && !points_into_wide(finder, word, &edge))
            continue;
        if (word != arch_untagged(words[candidates[i].word]))
            edge.kind = POINTER_DISGUISED;
        found[found_count++] = (struct found_pointer){candidates[i].word, edge};
    }
    return found_count;
}

void block_finder_free(struct block_finder *finder)
{
    word_map_free(&finder->zones);
    vector_free(&finder->slots);
    vector_free(&finder->wide);
}
