#include "analysis/block_nesting.h"

static bool holds(uint64_t address, uint64_t size, const struct any_block *inner)
{
    return address <= inner->address && inner->address + inner->size <= address + size;
}

static size_t outer_in_heap(const block_list *heap, const struct any_block *inner)
{
    const struct listed_block *outer = vector_floor(heap, address, inner->address);

    return outer && holds(outer->address, outer->size, inner) ? (size_t)(outer - heap->items)
                                                              : NESTING_NONE;
}

static int compare_nested(const void *left, const void *right)
{
    const struct nested_block *a = left;
    const struct nested_block *b = right;

    return ORDER(a->outer, b->outer) ?: ORDER(a->block, b->block);
}

struct block_nesting block_nesting_create(const block_list *heap, const any_block_list *pools)
{
    struct block_nesting nesting = {heap, pools, heap->count + pools->count, {0}};
    VECTOR(size_t) open = {0};

    for (size_t i = 0; i < pools->count; i++) {
        const struct any_block *block = &pools->items[i];

        while (open.count && !holds(pools->items[*vector_last(&open)].address,
                                    pools->items[*vector_last(&open)].size, block))
            open.count--;
        vector_push(&nesting.nested,
                    (struct nested_block){open.count ? heap->count + *vector_last(&open)
                                                     : outer_in_heap(heap, block),
                                          heap->count + i});
        vector_push(&open, i);
    }
    vector_free(&open);
    vector_sort(&nesting.nested, compare_nested);
    return nesting;
}

void block_nesting_free(struct block_nesting *nesting)
{
    vector_free(&nesting->nested);
}

struct inner_blocks block_nesting_inside(const struct block_nesting *nesting, size_t block)
{
    const struct nested_block *last = vector_floor(&nesting->nested, outer, block);
    const struct nested_block *before =
        block ? vector_floor(&nesting->nested, outer, block - 1) : NULL;
    const struct nested_block *first = before ? before + 1 : nesting->nested.items;

    return (struct inner_blocks){first, last ? (size_t)(last + 1 - first) : 0};
}

static uint64_t size_of(const struct block_nesting *nesting, size_t block)
{
    size_t heap_count = nesting->heap->count;

    return block < heap_count ? nesting->heap->items[block].size
                              : nesting->pools->items[block - heap_count].size;
}

/* A program may have announced blocks that overlap. */
uint64_t block_nesting_own_size(const struct block_nesting *nesting, size_t block)
{
    struct inner_blocks inner = block_nesting_inside(nesting, block);
    uint64_t size = size_of(nesting, block);
    uint64_t taken = 0;

    for (size_t i = 0; i < inner.count; i++)
        taken += size_of(nesting, inner.items[i].block);
    return size > taken ? size - taken : 0;
}
