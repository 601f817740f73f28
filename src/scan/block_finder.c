#include "scan/block_finder.h"

#include <sys/param.h>

enum {
    PAGE_BITS = 12
};

/* The blocks that touch a page, except that a large one counts only in its first. */
struct page_blocks {
    uint64_t key;
    uint32_t first;
    uint32_t count;
};

static void add_to_page(struct block_finder *finder, uint64_t address, uint32_t index)
{
    struct page_blocks *page =
        word_map_obtain(&finder->pages, sizeof(*page), (address >> PAGE_BITS) + 1);

    if (!page->count)
        page->first = index;
    page->count = index - page->first + 1;
}

void block_finder_init(struct block_finder *finder, const block_list *blocks)
{
    *finder = (struct block_finder){.blocks = blocks,
                                    .lowest = blocks->count ? blocks->items[0].address : 0};
    for (uint32_t i = 0; i < blocks->count; i++) {
        uint64_t address = blocks->items[i].address;
        uint64_t size = blocks->items[i].size;
        uint64_t last = address + (size ? size - 1 : 0);

        add_to_page(finder, address, i);
        if (size > 1 << PAGE_BITS)
            vector_push(&finder->large, (struct large_block){address, i});
        else if (last >> PAGE_BITS != address >> PAGE_BITS)
            add_to_page(finder, last, i);
        finder->extent = MAX(finder->extent, last + 1 - finder->lowest);
    }
}

static bool points_into(const struct block_finder *finder, uint32_t index, uint64_t word,
                        struct edge *edge)
{
    const struct listed_block *block = &finder->blocks->items[index];
    uint64_t offset = word - (uint64_t)block->address;

    *edge = (struct edge){index, offset == 0   ? POINTER_START
                                 : offset == 8 ? POINTER_SECOND_WORD
                                               : POINTER_INTERIOR};
    return offset == 0 || offset < (uint64_t)block->size;
}

bool block_finder_search(const struct block_finder *finder, uint64_t word, struct edge *edge)
{
    const struct page_blocks *page =
        word_map_find(&finder->pages, sizeof(*page), (word >> PAGE_BITS) + 1);

    if (page) {
        block_list nearby = {finder->blocks->items + page->first, page->count, 0};
        const struct listed_block *block = vector_floor(&nearby, address, word);

        if (block && points_into(finder, (uint32_t)(block - finder->blocks->items), word, edge))
            return true;
    }

    const struct large_block *large = vector_floor(&finder->large, address, word);
    return large && points_into(finder, large->index, word, edge);
}

void block_finder_free(struct block_finder *finder)
{
    word_map_free(&finder->pages);
    vector_free(&finder->large);
}
