/* Each chunk's size leads to the next chunk, whose header says whether this one is in use. */
#include <sys/param.h>

#include "resident/glibc/glibc.h"

enum {
    LARGEST_FAST_CHUNK = 176,
    CHUNKS_PER_CHECK = 1 << 14,
    /* After losing track, so many chunks in a row must make sense before the walk goes on. */
    CONVINCING_CHUNKS = 8,
    MAX_DISTANT_TRIES = 1 << 15,
};

struct chunk_start {
    uint64_t previous_size; /* only if that chunk is free */
    uint64_t size;
    uint64_t words[2];
};

struct walk {
    struct glibc_heap *heap;
    struct resident_pages *pages;
    bool is_wary;
    chunk_visitor *visitor;
    void *context;
    struct chunk chunk;
    size_t next_fast; /* the first of the fast chunks that the walk has not passed */
    size_t distant_tries;
};

/* A header may be the last thing before a page that was never touched. */
static inline bool read_start(struct walk *walk, uint64_t at, struct chunk_start *start)
{
    const struct chunk_start *view = pages_view(walk->pages, at, sizeof(*start));

    *start = view ? *view : (struct chunk_start){0};
    return view || pages_read(walk->pages, at, start, CHUNK_HEADER_BYTES);
}

static inline uint64_t size_of(const struct chunk_start *start)
{
    return start->size & ~(uint64_t)CHUNK_FLAGS;
}

static inline bool is_plausible(const struct heap_segment *segment, uint64_t at,
                                const struct chunk_start *start)
{
    uint64_t wrong =
        8 | CHUNK_IS_MAPPED | (segment->kind == SEGMENT_MAIN ? CHUNK_IN_THREAD_ARENA : 0);

    return !(start->size & wrong) && size_of(start) >= CHUNK_SMALLEST &&
           size_of(start) <= segment->span.end - at;
}

/* The chunks that close a segment are headers alone. */
static bool is_fence(const struct chunk_start *start)
{
    return size_of(start) == CHUNK_HEADER_BYTES || start->size == CHUNK_FOLLOWS_USED;
}

static inline bool agree(const struct chunk_start *start, const struct chunk_start *next)
{
    return next->size & CHUNK_FOLLOWS_USED || (next->size && next->previous_size == size_of(start));
}

static bool begins_run(struct walk *walk, uint64_t at, struct chunk_start start)
{
    const struct heap_segment *segment = walk->chunk.segment;

    for (int count = 0; count < CONVINCING_CHUNKS && at != segment->top; count++) {
        struct chunk_start next;

        if (!is_plausible(segment, at, &start))
            return count && is_fence(&start);
        at += size_of(&start);
        if (!span_holds(walk->pages->window, at) && ++walk->distant_tries > MAX_DISTANT_TRIES)
            return false;
        if (!read_start(walk, at, &next) || !agree(&start, &next))
            return false;
        start = next;
    }
    return true;
}

/* Returns where chunks go on after `lost`, which may be the segment's end. */
static uint64_t regain_track(struct walk *walk, uint64_t lost)
{
    const struct heap_segment *segment = walk->chunk.segment;
    uint64_t end = segment->top > lost ? segment->top : segment->span.end;

    for (uint64_t at = lost + CHUNK_ALIGNMENT; at < end; at += CHUNK_ALIGNMENT) {
        struct chunk_start start;

        if (at % ARCH_MIN_PAGE_BYTES == 0 &&
            ((at = pages_next(walk->pages, at)) >= end || glibc_should_stop(walk->heap)))
            break;
        if (!read_start(walk, at, &start))
            at = roundup(at + 1, ARCH_MIN_PAGE_BYTES) - CHUNK_ALIGNMENT;
        else if (is_plausible(segment, at, &start) && begins_run(walk, at, start))
            return at;
    }
    return end;
}

static inline void visit(struct walk *walk, enum chunk_kind kind, uint64_t start, uint64_t end)
{
    walk->chunk.kind = kind;
    walk->chunk.span = (struct span){start, end};
    /* A used chunk also has the first word of the next, which is needed only once it is free. */
    walk->chunk.block = (struct span){start + CHUNK_HEADER_BYTES, end + 8};
    walk->visitor(walk->context, &walk->chunk);
}

static bool is_in_fast_bin(struct walk *walk, uint64_t at)
{
    const address_list *fast = &walk->heap->fast_chunks;

    while (walk->next_fast < fast->count && fast->items[walk->next_fast] < at)
        walk->next_fast++;
    return walk->next_fast < fast->count && fast->items[walk->next_fast] == at;
}

/* For a chunk that the next one calls used. A freed one that is kept apart begins with a link. */
static inline enum chunk_kind judge_used(struct walk *walk, uint64_t at,
                                         const struct chunk_start *start)
{
    const struct glibc_heap *heap = walk->heap;
    uint64_t link = glibc_reveal_link(at + CHUNK_HEADER_BYTES, start->words[0]);

    if (link % CHUNK_ALIGNMENT || link >> ARCH_ADDRESS_BITS)
        return CHUNK_USED;

    const struct heap_segment *target = vector_floor(&heap->segments, span.start, link);
    bool is_small = size_of(start) <= LARGEST_FAST_CHUNK;

    if (link && (!target || link >= target->span.end))
        return CHUNK_USED;
    if (is_small && is_in_fast_bin(walk, at))
        return CHUNK_FREE;
    if (start->words[1] >> ARCH_ADDRESS_BITS && word_map_find(&heap->cache_keys, start->words[1]))
        return CHUNK_CACHED;
    return (is_small && (heap->lacks_fast_chunks || walk->is_wary)) ||
                   (heap->lacks_keys && start->words[1] >> ARCH_ADDRESS_BITS)
               ? CHUNK_SEEMS_FREE
               : CHUNK_USED;
}

/* In a process that runs on, the top chunk may have moved or changed its size meanwhile. */
static bool is_top(const struct walk *walk, uint64_t at, const struct chunk_start *start)
{
    const struct heap_segment *segment = walk->chunk.segment;
    uint64_t end = at + size_of(start);

    return (segment->top || segment->kind == SEGMENT_MAIN) && end > at &&
           end % ARCH_MIN_PAGE_BYTES == 0 && !(end >> ARCH_ADDRESS_BITS) &&
           (start->size & CHUNK_FLAGS) == CHUNK_FOLLOWS_USED &&
           (end >= segment->span.end || !proc_maps_find(&walk->pages->image->maps, end));
}

/* For a chunk that leads to no other. Returns where the walk goes on. */
static uint64_t pass_obstacle(struct walk *walk, uint64_t at, const struct chunk_start *start)
{
    const struct heap_segment *segment = walk->chunk.segment;
    uint64_t rest = segment->span.end - at;

    if (at == segment->top || is_top(walk, at, start)) {
        visit(walk, CHUNK_FREE, at, segment->span.end);
        return segment->span.end;
    }
    if (is_fence(start) && rest <= 2 * CHUNK_SMALLEST)
        return segment->span.end;
    /* The heap has grown since its size was read. */
    if (!segment->top && segment->kind == SEGMENT_MAIN && size_of(start) >= rest &&
        pages_count(walk->pages, (struct span){at, segment->span.end}) <= PAGES_WINDOW_BYTES) {
        visit(walk, CHUNK_UNREAD, at, segment->span.end);
        return segment->span.end;
    }

    bool is_foreign = size_of(start) == CHUNK_HEADER_BYTES && segment->kind == SEGMENT_MAIN;
    uint64_t next = regain_track(walk, at);

    visit(walk, is_foreign ? CHUNK_FOREIGN : CHUNK_UNREAD, at, next);
    walk->chunk.is_uncertain = true;
    return next;
}

static void walk_arena_segment(struct walk *walk, const struct heap_segment *segment)
{
    struct chunk_start start;
    uint64_t at = segment->first_chunk;

    read_start(walk, at, &start);
    for (size_t count = 1; at < segment->span.end; count++) {
        uint64_t end = at + size_of(&start);
        struct chunk_start next;

        if (count % CHUNKS_PER_CHECK == 0 && glibc_should_stop(walk->heap))
            return;
        if (at != segment->top && is_plausible(segment, at, &start) && end < segment->span.end &&
            read_start(walk, end, &next) && agree(&start, &next)) {
            walk->chunk.first_word = start.words[0];
            visit(walk, next.size & CHUNK_FOLLOWS_USED ? judge_used(walk, at, &start) : CHUNK_FREE,
                  at, end);
        } else {
            end = pass_obstacle(walk, at, &start);
            read_start(walk, end, &next);
        }
        at = end;
        start = next;
    }
}

static void visit_mapped_chunk(struct walk *walk, const struct heap_segment *segment)
{
    struct chunk *chunk = &walk->chunk;

    chunk->span = segment->span;
    chunk->block = (struct span){segment->first_chunk + CHUNK_HEADER_BYTES, segment->span.end};
    chunk->first_word = pages_word(walk->pages, chunk->block.start);
    walk->visitor(walk->context, chunk);
}

void glibc_walk(struct glibc_heap *heap, bool is_wary, chunk_visitor *visitor, void *context)
{
    struct walk walk = {heap, heap->pages, is_wary, visitor, context, .next_fast = 0};

    VECTOR_FOR_EACH(segment, &heap->segments) {
        if (glibc_should_stop(heap))
            return;
        walk.chunk = (struct chunk){CHUNK_USED, .segment = segment};
        if (segment->kind == SEGMENT_MAPPED)
            visit_mapped_chunk(&walk, segment);
        else
            walk_arena_segment(&walk, segment);
    }
}
