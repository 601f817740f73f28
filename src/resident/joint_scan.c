#include "resident/joint_scan.h"

#include "resident/glibc/glibc.h"

enum {
    ALLOCATOR_FRAME_WORDS = 64 /* the allocator's own frames take less of a stack than this */
};

/* From the end, so that it takes no third list. */
static void merge_blocks(block_list *blocks, block_list *older, uint32_t first_site)
{
    size_t traced = blocks->count;

    VECTOR_FOR_EACH(block, older)
        block->site += first_site;
    vector_reserve(older, older->count + traced);
    for (size_t left = older->count, to = older->count += traced; traced;) {
        bool is_older = left && older->items[left - 1].address > blocks->items[traced - 1].address;

        older->items[--to] = is_older ? older->items[--left] : blocks->items[--traced];
    }
    vector_free(blocks);
    *blocks = *older;
    *older = (block_list){0};
}

/* Inside the allocator a block is known by its chunk, which begins before it. */
static void add_chunks_in_hand(const struct process_image *image, const struct thread_state *thread,
                               struct scan_plan *plan)
{
    VECTOR_FOR_EACH(value, &thread->registers)
        vector_push(&plan->words,
                    (struct root_word){*value + CHUNK_HEADER_BYTES, ROOT_REGISTER, thread->tid});
    for (uint64_t i = 0, word; i < ALLOCATOR_FRAME_WORDS &&
                               image_peek(image, thread->position.sp + 8 * i, &word, sizeof(word));
         i++)
        vector_push(&plan->words,
                    (struct root_word){word + CHUNK_HEADER_BYTES, ROOT_STACK, thread->tid});
}

struct scan_plan joint_scan_plan(struct look *look, const struct inspection *inspection,
                                 struct heap_knowledge heap, block_list *blocks,
                                 uint32_t first_site)
{
    heap.walked = &look->not_roots;

    struct scan_plan plan = roots_plan(inspection, &heap);

    if (look->lists_older) {
        merge_blocks(blocks, &look->older_blocks, first_site);
        VECTOR_FOR_EACH(index, &look->busy_threads)
            add_chunks_in_hand(inspection->image, &inspection->image->threads.items[*index], &plan);
    }
    vector_free(&look->not_roots);
    return plan;
}
