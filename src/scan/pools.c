#include "scan/pools.h"

/* How many pointers lead to the start of an arena's first block, or of the one after it. */
struct shared_start {
    uint64_t key; /* the block's index plus one */
    uint64_t pointers;
    bool is_first;
};

typedef WORD_MAP(struct shared_start) shared_starts;

static struct span extent_of(const struct listed_block *block)
{
    uint64_t size = block->size;

    return (struct span){block->address, (uint64_t)block->address + (size ?: 1)};
}

/* A block that holds others is an arena itself, and gets no verdict. */
static block_list list_innermost(struct scan *scan, const block_list *pooled, span_list *arenas)
{
    block_list innermost = {0};

    VECTOR_FOR_EACH(block, pooled) {
        struct scan_figures *figures = &scan_site(scan, block->site)->figures;

        word_map_obtain(&scan->pool_sites, (uint64_t)block->site + 1);
        if (block == vector_last(pooled) || block[1].address >= extent_of(block).end) {
            vector_push(&innermost, *block);
        } else {
            vector_push(arenas, extent_of(block));
            amount_add(&figures->amounts[REACH_UNJUDGED], (struct amount){1, block->size});
        }
    }
    return innermost;
}

/* The pools' blocks, and those of the heap that have none of them inside. */
static block_list join_with_heap(const block_list *pooled, const block_list *heap,
                                 span_list *arenas)
{
    block_list joined = {0};
    size_t next = 0;

    VECTOR_FOR_EACH(block, heap) {
        struct span extent = extent_of(block);

        while (next < pooled->count && extent_of(&pooled->items[next]).end <= extent.start)
            vector_push(&joined, pooled->items[next++]);
        if (next < pooled->count && pooled->items[next].address < extent.end)
            vector_push(arenas, extent);
        else
            vector_push(&joined, *block);
    }
    vector_append(&joined, pooled->items + next, pooled->count - next);
    return joined;
}

/* The result borrows all but its roots. */
static struct scan_plan plan_with_arenas(const struct scan_plan *plan, const span_list *arenas)
{
    struct scan_plan wider = *plan;
    span_list known = {0};
    span_list added = {0};

    VECTOR_FOR_EACH(area, &plan->roots)
        vector_push(&known, area->span);
    vector_append(&added, arenas->items, arenas->count);
    span_list_merge(&known);
    span_list_merge(&added);
    span_list_subtract(&added, &known);
    wider.mappings = NULL;
    wider.roots = (__typeof__(wider.roots)){0};
    vector_append(&wider.roots, plan->roots.items, plan->roots.count);
    VECTOR_FOR_EACH(span, &added)
        vector_push(&wider.roots, (struct root_area){*span, .kind = ROOT_MAPPING});
    vector_sort(&wider.roots, root_area_compare);
    vector_free(&known);
    vector_free(&added);
    return wider;
}

static void note_start(shared_starts *starts, const block_list *blocks, uint64_t address)
{
    const struct listed_block *block = vector_floor(blocks, address, address);

    if (!block || block->address != address)
        return;
    word_map_obtain(starts, (uint64_t)(block - blocks->items) + 1)->is_first = true;
    if (block != vector_last(blocks) && block[1].site == block->site)
        word_map_obtain(starts, (uint64_t)(block - blocks->items) + 2);
}

static struct shared_start *start_of(const shared_starts *starts, struct edge edge)
{
    return edge.kind == POINTER_START ? word_map_find(starts, (uint64_t)edge.target + 1) : NULL;
}

/*
 * A pool keeps a pointer to its arena, which is also one to the first block. A single pointer to
 * that address is taken for the pool's own only where the same site has lost the second block.
 */
static bool leads_to_arena(const struct heap_graph *graph, const shared_starts *starts,
                           struct edge edge)
{
    const struct shared_start *first = start_of(starts, edge);
    const struct shared_start *second = first ? word_map_find(starts, first->key + 1) : NULL;
    const struct listed_block *block = &graph->blocks.items[edge.target];

    return second && first->is_first && first->pointers == 1 && !second->is_first &&
           !second->pointers && block[0].site == block[1].site;
}

static void drop_arenas_pointers(struct heap_graph *graph, shared_starts *starts)
{
    struct shared_start *start;
    size_t kept = 0;

    VECTOR_FOR_EACH(root, &graph->roots) {
        if ((start = start_of(starts, root->edge)))
            start->pointers++;
    }
    VECTOR_FOR_EACH(edge, &graph->edges) {
        if ((start = start_of(starts, *edge)))
            start->pointers++;
    }
    VECTOR_FOR_EACH(root, &graph->roots) {
        if (!leads_to_arena(graph, starts, root->edge))
            graph->roots.items[kept++] = *root;
    }
    graph->roots.count = kept;
    /* An edge that leads back to its own block changes no verdict. */
    for (uint32_t block = 0; block < graph->blocks.count; block++) {
        for (uint32_t e = graph->first_edges[block]; e < graph->first_edges[block + 1]; e++) {
            if (leads_to_arena(graph, starts, graph->edges.items[e]))
                graph->edges.items[e].target = block;
        }
    }
}

void scan_read_pools(struct scan *scan, const block_list *pooled, const struct scan_plan *plan,
                     const struct memory_reader *reader)
{
    span_list arenas = {0};
    shared_starts starts = {0};
    block_list innermost = list_innermost(scan, pooled, &arenas);
    block_list blocks = join_with_heap(&innermost, &scan->graph->blocks, &arenas);
    struct scan_plan wider = plan_with_arenas(plan, &arenas);

    VECTOR_FOR_EACH(arena, &arenas)
        note_start(&starts, &blocks, arena->start);
    for (size_t i = 0; plan->mappings && i < plan->mappings->count; i++)
        note_start(&starts, &blocks, plan->mappings->items[i].span.start);
    scan->of_pools = scan_read(&blocks, &wider, reader, false);
    scan->of_pools->has_stale_blocks = scan->has_stale_blocks;
    if (!scan->of_pools->reached_limit)
        drop_arenas_pointers(scan->of_pools->graph, &starts);
    vector_free(&wider.roots);
    vector_free(&innermost);
    vector_free(&arenas);
    word_map_free(&starts);
}

/* No entry lists what a pool's block holds, so each one that is not reached counts as lost. */
void scan_judge_pools(struct scan *scan)
{
    struct scan *second = scan->of_pools;

    if (!second)
        return;
    if (!second->reached_limit)
        scan_judge(second);
    WORD_MAP_FOR_EACH(site, &scan->pool_sites) {
        struct scan_figures found = scan_site(second, (uint32_t)(*site - 1))->figures;

        amount_add(&found.amounts[REACH_LOST], found.amounts[REACH_INDIRECT]);
        found.amounts[REACH_INDIRECT] = (struct amount){0};
        scan_figures_add(&scan_site(scan, (uint32_t)(*site - 1))->figures, &found);
    }
    scan_destroy(second);
    scan->of_pools = NULL;
}
