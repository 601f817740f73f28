#include "resident/chunk_tally.h"

#include <sys/param.h>
#include <sys/syscall.h>

#include "base/budget.h"
#include "base/units.h"
#include "object/probe_plan.h"

enum {
    /* What malloc_trim leaves of a free chunk: its header, and its links. */
    KEPT_OF_FREE_CHUNK = 48,
    /* What a scan takes for a block: its place in two lists, its marks, and a pointer or two. */
    SCAN_BYTES_PER_BLOCK = 56,
    BLOCKS_PER_CHECK = 1 << 16,
};

struct tally_walk {
    const struct look_request *request;
    struct resident_pages *pages;
    struct look *look;
    struct heap_reading *reading;
    struct older_sorter sorter;
    bool lists_blocks;
    bool is_remapping;  /* a block is on the move, and nothing points to its new place yet */
    size_t next_traced; /* the first traced block that does not end before the chunk */
    struct span free_run;
    uint64_t unread_bytes;
    span_list foreign;  /* what the program has taken from the middle of the heap */
    span_list doubtful; /* what may hold pointers, and is not listed as a block */
};

/* Returns the resident bytes of the free chunks that have just ended. */
static uint64_t end_free_run(struct tally_walk *walk, const struct heap_segment *segment)
{
    struct span run = walk->free_run;
    uint64_t bytes = pages_count(walk->pages, run);

    walk->reading->free_bytes += bytes;
    walk->look->resident.arena_free += segment->kind == SEGMENT_OF_THREADS ? bytes : 0;
    if (bytes >= walk->pages->image->page_bytes)
        walk->reading->releasable_bytes +=
            pages_count_whole(walk->pages, (struct span){run.start + KEPT_OF_FREE_CHUNK, run.end});
    walk->free_run = (struct span){0};
    return bytes;
}

/* The traced block that lies in the chunk, or NULL. */
static const struct listed_block *find_traced(struct tally_walk *walk, const struct chunk *chunk)
{
    const block_list *blocks = walk->request->traced.blocks;

    for (; blocks && walk->next_traced < blocks->count; walk->next_traced++) {
        const struct listed_block *block = &blocks->items[walk->next_traced];

        if (block->address >= chunk->block.start)
            return block->address < chunk->span.end ? block : NULL;
    }
    return NULL;
}

static void note_doubt(struct tally_walk *walk, const struct chunk *chunk)
{
    if (walk->lists_blocks)
        vector_push(&walk->doubtful, (struct span){chunk->span.start, chunk->block.end});
}

static void list_block(struct tally_walk *walk, const struct chunk *chunk, uint32_t class)
{
    block_list *blocks = &walk->look->older_blocks;

    vector_push(blocks, (struct listed_block){chunk->block.start,
                                              chunk->block.end - chunk->block.start, class, false});
    if (blocks->count % BLOCKS_PER_CHECK || budget_has_room(blocks->count * SCAN_BYTES_PER_BLOCK))
        return;
    walk->lists_blocks = false;
    vector_free(blocks);
    vector_push(&walk->look->resident.gaps,
                string_format("older blocks were not scanned, since that needs more memory than "
                              "memtrace's %s; raise --max-memory",
                              format_size(budget_limit()).text));
}

/* glibc itself adds less than a chunk to a block, or than a page to one with its own mapping. */
static bool is_only_a_part(const struct listed_block *block, const struct chunk *chunk)
{
    uint64_t rounding =
        2 * CHUNK_SMALLEST + (chunk->segment->kind == SEGMENT_MAPPED ? ARCH_MAX_PAGE_BYTES : 0);

    return (uint64_t)block->address + block->size + rounding < chunk->block.end;
}

/* Free memory can go back to the kernel by itself only from the top, so the block above pins it. */
static void take_used(struct tally_walk *walk, const struct chunk *chunk, uint64_t pinned_bytes)
{
    const struct listed_block *traced = find_traced(walk, chunk);

    if (traced) {
        if (pinned_bytes)
            look_site(walk->look, traced->site)->residence.pinned_bytes += pinned_bytes;
        /* Another allocator has cut it up. */
        if (traced->address != chunk->block.start || is_only_a_part(traced, chunk))
            note_doubt(walk, chunk);
    } else if (walk->request->wants_older) {
        uint32_t class =
            older_add(&walk->sorter, chunk->span.end - chunk->span.start, chunk->first_word);

        walk->look->older.classes.items[class].pinned_bytes += pinned_bytes;
        if (chunk->is_uncertain || (walk->is_remapping && chunk->segment->kind == SEGMENT_MAPPED))
            note_doubt(walk, chunk);
        else if (walk->lists_blocks)
            list_block(walk, chunk, class);
    }
}

static void take_chunk(void *context, const struct chunk *chunk)
{
    struct tally_walk *walk = context;

    if (chunk->kind == CHUNK_FREE || chunk->kind == CHUNK_SEEMS_FREE) {
        walk->free_run = (struct span){walk->free_run.start ?: chunk->span.start, chunk->span.end};
        if (chunk->kind == CHUNK_SEEMS_FREE || chunk->is_uncertain)
            note_doubt(walk, chunk);
        /* Only the fence may follow. */
        if (chunk->segment->span.end - chunk->span.end <= 2 * CHUNK_SMALLEST)
            end_free_run(walk, chunk->segment);
        return;
    }

    uint64_t pinned_bytes = walk->free_run.start ? end_free_run(walk, chunk->segment) : 0;

    if (chunk->kind == CHUNK_USED) {
        take_used(walk, chunk, pinned_bytes);
        return;
    }
    if (chunk->kind == CHUNK_CACHED)
        walk->look->resident.heap_cached += pages_count(walk->pages, chunk->span);
    else if (chunk->kind == CHUNK_FOREIGN)
        vector_push(&walk->foreign, chunk->span);
    else
        walk->unread_bytes += pages_count(walk->pages, chunk->span);
    if (chunk->kind != CHUNK_CACHED || chunk->is_uncertain)
        note_doubt(walk, chunk);
}

/* With one thread, glibc takes no lock for these. */
static bool is_in_memory_call(const struct thread_state *thread)
{
    static const long calls[] = {SYS_mmap, SYS_munmap,  SYS_mremap,
                                 SYS_brk,  SYS_madvise, SYS_mprotect};

    for (size_t i = 0; thread->is_in_call && i < ARRAY_LENGTH(calls); i++) {
        if (thread->call == calls[i])
            return true;
    }
    return false;
}

/* Whether a paused thread may be inside the allocator, and so have chunks in its hands. */
static bool is_busy(const struct process_image *image, const struct thread_state *thread,
                    bool is_locked)
{
    const struct module *module = code_map_find(image->code, thread->position.pc);

    return thread->is_still && !thread->is_at_milestone &&
           (is_locked || !thread->is_in_call || is_in_memory_call(thread)) && module &&
           module->object && probe_plan_has_allocator(probe_plan_for(module->object), "glibc");
}

static void describe_gaps(const struct tally_walk *walk, const struct glibc_heap *heap)
{
    string_list *gaps = &walk->look->resident.gaps;

    if (heap->is_late)
        walk->reading->gap =
            "the heap is too large to walk during a trace; `memtrace inspect` tells "
            "how much of it is free";
    else if (heap->lacks_parts)
        walk->reading->gap = "a part of glibc's heap was not found, and counts as mapped memory";
    else if (heap->lacks_fast_chunks)
        walk->reading->gap = "glibc's fast bins were too long to follow, so small free blocks were "
                             "told by their content";
    /* A process that runs on always changes a little of its heap meanwhile. */
    if (walk->unread_bytes > pages_count_all(walk->pages, &walk->reading->memory) / 200)
        vector_push(gaps, string_format("%s of the heap could not be walked, and counts as in use; "
                                        "it was changing, is partly in swap, or is corrupt",
                                        format_size(walk->unread_bytes).text));
    if (walk->look->older.reached_limit)
        vector_push(gaps, string_format("past the limit of %s classes of older blocks, sizes are "
                                        "rounded up to a power of two",
                                        format_count(OLDER_MAX_CLASSES).text));
}

void chunk_tally_take(struct glibc_heap *heap, const struct look_request *request,
                      struct look *look, struct heap_reading *reading)
{
    const struct process_image *image = request->image;
    struct tally_walk walk = {
        request,
        heap->pages,
        look,
        reading,
        {&look->older, &image->memory, &request->hints->modules, .classes = {}},
        .lists_blocks = request->is_for_scan && request->wants_older};

    for (size_t i = 0; walk.lists_blocks && i < image->threads.count; i++) {
        const struct thread_state *thread = &image->threads.items[i];

        walk.is_remapping |= thread->is_in_call && thread->call == SYS_mremap;
        if (is_busy(image, thread, heap->is_locked))
            vector_push(&look->busy_threads, (uint32_t)i);
    }
    glibc_walk(heap, look->busy_threads.count > 0, take_chunk, &walk);
    VECTOR_FOR_EACH(segment, &heap->segments)
        vector_push(&reading->memory, segment->span);
    span_list_merge(&reading->memory);
    span_list_subtract(&reading->memory, &walk.foreign);
    reading->knows_free = !heap->is_late;
    look->is_late = heap->is_late;
    look->resident.arenas = heap->arenas;
    look->older.is_known = request->wants_older && !heap->is_late;
    look->lists_older = walk.lists_blocks;
    if (walk.lists_blocks) {
        vector_append(&look->not_roots, reading->memory.items, reading->memory.count);
        vector_push(&look->not_roots, heap->main_arena);
        span_list_merge(&look->not_roots);
        span_list_merge(&walk.doubtful);
        span_list_subtract(&look->not_roots, &walk.doubtful);
    }
    describe_gaps(&walk, heap);
    if (!look->older.is_known)
        older_free(&look->older);
    older_sorter_free(&walk.sorter);
    vector_free(&walk.foreign);
    vector_free(&walk.doubtful);
}
