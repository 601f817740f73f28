/* From 2.1 on, mimalloc takes its segments from arenas. 2.0 does so only if it is told to. */
#include <sys/param.h>

#include "resident/allocators/mimalloc.h"

enum {
    ARENA_WORDS = 32,
    MAX_ARENA_SEGMENTS = 1 << 16,
};

/*
 * An arena's record has its start, its size in segments and the size of a bitmap. It ends with
 * the bitmap of what is in use, and before that it points to the bitmap that follows this one.
 */
static void read_arena(struct heap_walk *walk, uint64_t address, span_list *arenas,
                       span_list *unused)
{
    uint64_t words[ARENA_WORDS];

    if (!pages_read(walk->pages, address, words, sizeof(words)))
        return;

    /* The start is in the second word in 2.0, and later in the fifth. */
    size_t first = words[1] && words[2] && words[3] == howmany(words[2], 64) ? 1 : 4;
    uint64_t segments = words[first + 1];
    uint64_t bitmap_bytes = howmany(segments, 64) * sizeof(uint64_t);
    struct span arena = {words[first], words[first] + segments * MIMALLOC_SEGMENT_BYTES};

    if (!arena.start || arena.start % MIMALLOC_SEGMENT_BYTES || arena.start >> ARCH_ADDRESS_BITS ||
        !segments || segments > MAX_ARENA_SEGMENTS || words[first + 2] != howmany(segments, 64))
        return;
    for (size_t i = first + 3; i < ARENA_WORDS; i++) {
        uint64_t bitmap = words[i] - bitmap_bytes;

        if (span_holds((struct span){address + i * sizeof(*words), address + sizeof(words)},
                       bitmap)) {
            vector_push(arenas, arena);
            mimalloc_read_bitmap(walk, bitmap, false, arena, MIMALLOC_SEGMENT_BYTES, unused);
            return;
        }
    }
}

/* An arena's record is among the variables, or has a mapping to itself. */
void mimalloc_find_arenas_2(struct heap_walk *walk, span_list *arenas, span_list *unused)
{
    struct word_cursor word = {.rest = walk->home};

    for (size_t tried = 0; tried < MIMALLOC_MAX_POINTERS_TRIED &&
                           arenas->count < MIMALLOC_MAX_ARENAS && word_cursor_next(walk, &word);) {
        if (word.value % (span_holds(walk->home, word.value) ? 16 : ARCH_MIN_PAGE_BYTES) == 0 &&
            pages_count(walk->pages, (struct span){word.value, word.value + 1})) {
            read_arena(walk, word.value, arenas, unused);
            tried++;
        }
    }
    span_list_merge(arenas);
    span_list_merge(unused);
}
