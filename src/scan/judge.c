/* Gives each block its verdict, as memcheck defines them, and finds who holds what. */
#include "scan/scan.h"

enum {
    SITES_WITH_PATHS = 256,
    MAX_PATH_STEPS = 1 << 24, /* for all paths together */
    MAX_HOLDINGS = 1 << 20,
};

/* A block's parent is a block, or with this bit a root edge. An indirect block's is its leader. */
#define ROOT_PARENT (UINT32_C(1) << 31)

typedef VECTOR(uint32_t) index_list;

struct judging {
    struct scan *scan;
    struct heap_graph *graph;
    uint32_t *parents;
    size_t unvisited;
    /* The search is breadth first, so paths are short. Only two of its levels are kept. */
    index_list level;
    index_list next_level;
    index_list ignored;  /* those that have edges */
    index_list deferred; /* the blocks that are marked so, in the order of the search */
    VECTOR(bool) site_is_reached;
    index_list first_of_sites; /* the first block of each site that the roots lead to */
};

static bool counts_as_start(const struct heap_graph *graph, struct edge edge)
{
    return edge.kind == POINTER_START ||
           (edge.kind == POINTER_SECOND_WORD && graph->marks[edge.target].has_length);
}

static void note_site(struct judging *judging, uint32_t block)
{
    uint32_t site = judging->graph->blocks.items[block].site;

    while (judging->site_is_reached.count <= site)
        vector_push(&judging->site_is_reached, false);
    if (!judging->site_is_reached.items[site]) {
        judging->site_is_reached.items[site] = true;
        vector_push(&judging->first_of_sites, block);
    }
}

static void visit(struct judging *judging, uint32_t block, uint32_t parent,
                  enum reachability verdict)
{
    struct heap_graph *graph = judging->graph;

    graph->marks[block].visited = true;
    graph->marks[block].verdict = verdict;
    judging->parents[block] = parent;
    judging->unvisited--;
    if (graph->first_edges[block] < graph->first_edges[block + 1])
        vector_push(&judging->next_level, block);
    if (verdict == REACH_REACHABLE || verdict == REACH_POSSIBLE)
        note_site(judging, block);
}

/*
 * A pointer into the middle of a block counts only if no pointer to its start turns up. Such blocks
 * are noted for later, so the edges of reachable blocks are walked only once.
 */
static inline void reach(struct judging *judging, struct edge edge, uint32_t parent,
                         enum reachability verdict)
{
    struct block_marks *marks = &judging->graph->marks[edge.target];

    if (marks->visited ||
        (verdict == REACH_UNJUDGED && !judging->graph->blocks.items[edge.target].is_inherited))
        return;
    if (verdict != REACH_REACHABLE || counts_as_start(judging->graph, edge)) {
        visit(judging, edge.target, parent, verdict);
    } else if (!marks->is_deferred && !(parent & ROOT_PARENT)) {
        marks->is_deferred = true;
        judging->parents[edge.target] = parent;
        vector_push(&judging->deferred, edge.target);
    }
}

/* Returns whether the new level has any blocks. */
static bool advance_level(struct judging *judging)
{
    index_list done = judging->level;

    judging->level = judging->next_level;
    judging->next_level = done;
    judging->next_level.count = 0;
    return judging->level.count > 0;
}

/* Once every block has its verdict, the remaining edges can change nothing. */
static void spread(struct judging *judging, enum reachability verdict)
{
    const struct heap_graph *graph = judging->graph;

    while (advance_level(judging)) {
        for (size_t i = 0; i < judging->level.count && judging->unvisited; i++) {
            uint32_t block = judging->level.items[i];
            uint32_t end = graph->first_edges[block + 1];

            for (uint32_t e = graph->first_edges[block]; e < end; e++)
                reach(judging, graph->edges.items[e], block, verdict);
        }
    }
}

static void visit_deferred(struct judging *judging)
{
    VECTOR_FOR_EACH(block, &judging->deferred) {
        if (!judging->graph->marks[*block].visited)
            visit(judging, *block, judging->parents[*block], REACH_POSSIBLE);
    }
    vector_free(&judging->deferred);
}

/* Globals go first, since a name says more than a stack slot that happens to be nearer. */
static void mark_from_roots(struct judging *judging, enum reachability verdict)
{
    const struct heap_graph *graph = judging->graph;

    for (enum root_kind kind = 0; kind < ROOT_KIND_COUNT && judging->unvisited; kind++) {
        for (uint32_t i = 0; i < graph->roots.count; i++) {
            if (graph->roots.items[i].kind == kind)
                reach(judging, graph->roots.items[i].edge, ROOT_PARENT | i, verdict);
        }
        if (verdict == REACH_POSSIBLE && kind == ROOT_GLOBAL)
            visit_deferred(judging);
        spread(judging, verdict);
    }
}

/* This comes first, so that a block is suppressed also while something still points to it. */
static void mark_ignored(struct judging *judging)
{
    for (uint32_t i = 0; i < judging->graph->blocks.count; i++) {
        if (judging->graph->marks[i].is_ignored)
            visit(judging, i, i, REACH_SUPPRESSED);
    }
    judging->ignored = judging->next_level;
    judging->next_level = (index_list){0};
}

/* What an ignored block holds is suppressed, unless it is reachable in another way. */
static void spread_from_ignored(struct judging *judging)
{
    vector_append(&judging->next_level, judging->ignored.items, judging->ignored.count);
    vector_free(&judging->ignored);
    spread(judging, REACH_SUPPRESSED);
}

static uint32_t leader_of(uint32_t *parents, uint32_t block)
{
    while (parents[block] != block)
        block = parents[block] = parents[parents[block]];
    return block;
}

static void lead_targets(struct judging *judging, uint32_t block, uint32_t leader)
{
    struct heap_graph *graph = judging->graph;
    uint32_t end = graph->first_edges[block + 1];

    for (uint32_t e = graph->first_edges[block]; e < end; e++) {
        uint32_t target = graph->edges.items[e].target;

        if (graph->edges.items[e].kind == POINTER_DISGUISED)
            continue;
        if (!graph->marks[target].visited) {
            visit(judging, target, leader, REACH_INDIRECT);
        } else if (graph->marks[target].verdict == REACH_LOST && target != leader) {
            graph->marks[target].verdict = REACH_INDIRECT;
            judging->parents[target] = leader;
        }
    }
}

/* Each unreached block leads what it reaches, until another one turns out to reach it. */
static void mark_lost_structure(struct judging *judging, uint32_t leader)
{
    visit(judging, leader, leader, REACH_LOST);
    while (advance_level(judging)) {
        VECTOR_FOR_EACH(block, &judging->level)
            lead_targets(judging, *block, leader);
    }
}

/*
 * `new T[0]` is a length word, and the pointer to it lies just past its end. Where an allocator
 * leaves no gaps, that pointer has been taken for one to the next block.
 */
static bool may_be_empty_array(const struct heap_graph *graph, uint32_t index)
{
    const struct listed_block *block = &graph->blocks.items[index];

    return block->size == 8 && graph->marks[index].has_length && index + 1 < graph->blocks.count &&
           block[1].address == block->address + 8 && graph->marks[index + 1].visited;
}

/* Of the blocks that nothing reaches, these are not known to be leaks of this process. */
static void spare_doubtful_blocks(struct judging *judging)
{
    struct heap_graph *graph = judging->graph;

    VECTOR_FOR_EACH(edge, &judging->scan->fork_edges)
        reach(judging, *edge, 0, REACH_UNJUDGED);
    spread(judging, REACH_UNJUDGED);
    for (uint32_t i = 0; i < graph->blocks.count && judging->unvisited; i++) {
        const struct listed_block *block = &graph->blocks.items[i];

        if (graph->marks[i].visited)
            continue;

        bool is_doubtful = judging->scan->has_stale_blocks || may_be_empty_array(graph, i);
        if (block->is_inherited && !is_doubtful)
            amount_add(&scan_site(judging->scan, block->site)->inherited,
                       (struct amount){1, block->size});
        if (block->is_inherited || is_doubtful) {
            graph->marks[i].visited = true;
            graph->marks[i].verdict = REACH_UNJUDGED;
        }
    }
}

static void note_holding(struct judging *judging, uint32_t block)
{
    const struct listed_block *blocks = judging->graph->blocks.items;
    uint32_t holder = blocks[leader_of(judging->parents, block)].site;
    uint64_t key = ((uint64_t)holder + 1) << 32 | blocks[block].site;
    struct holding *holding = word_map_count(&judging->scan->holdings) < MAX_HOLDINGS
                                  ? word_map_obtain(&judging->scan->holdings, key)
                                  : word_map_find(&judging->scan->holdings, key);

    if (holding) {
        holding->holder = holder;
        holding->held = blocks[block].site;
        amount_add(&holding->amount, (struct amount){1, blocks[block].size});
    }
}

static void count_verdicts(struct judging *judging)
{
    const struct heap_graph *graph = judging->graph;

    for (uint32_t i = 0; i < graph->blocks.count; i++) {
        struct site_scan *site = scan_site(judging->scan, graph->blocks.items[i].site);
        bool is_older = scan_site_is_older(judging->scan, site->site);

        /* A traced block that only an older lost one holds has no entry to be listed under. */
        if (graph->marks[i].verdict == REACH_INDIRECT && !is_older &&
            scan_site_is_older(judging->scan,
                               graph->blocks.items[leader_of(judging->parents, i)].site))
            graph->marks[i].verdict = REACH_LOST;
        amount_add(&site->figures.amounts[graph->marks[i].verdict],
                   (struct amount){1, graph->blocks.items[i].size});
        if (graph->marks[i].verdict == REACH_INDIRECT && !is_older)
            note_holding(judging, i);
    }
}

static uint64_t held_bytes(const struct site_scan *site)
{
    return site->figures.amounts[REACH_REACHABLE].bytes +
           site->figures.amounts[REACH_POSSIBLE].bytes;
}

static int compare_held(const void *left, const void *right)
{
    return ORDER(held_bytes(*(struct site_scan *const *)right),
                 held_bytes(*(struct site_scan *const *)left));
}

/* Keeps the sites nearest to the root, each once. Older blocks have no site to name. */
static void trace_path(struct judging *judging, uint32_t block, struct holder_path *path,
                       size_t *steps)
{
    const struct listed_block *blocks = judging->graph->blocks.items;

    for (block = judging->parents[block]; !(block & ROOT_PARENT); block = judging->parents[block]) {
        size_t at = 0;

        if (++*steps > MAX_PATH_STEPS)
            return;
        if (scan_site_is_older(judging->scan, blocks[block].site))
            continue;
        while (at < path->site_count && path->sites[at] != blocks[block].site)
            at++;
        if (at == MAX_PATH_SITES) {
            path->shortened = true;
            at--;
        }
        path->site_count += at == path->site_count;
        memmove(path->sites + 1, path->sites, at * sizeof(path->sites[0]));
        path->sites[0] = blocks[block].site;
    }
    path->root = judging->graph->roots.items[block & ~ROOT_PARENT];
    path->found = true;
}

static void choose_largest(struct scan *scan, bool of_older)
{
    VECTOR(struct site_scan *) largest = {0};

    WORD_MAP_FOR_EACH(entry, &scan->sites) {
        if (of_older == scan_site_is_older(scan, entry->scan.site))
            vector_push(&largest, &entry->scan);
    }
    vector_sort(&largest, compare_held);
    for (size_t i = 0; i < largest.count && i < SITES_WITH_PATHS; i++)
        largest.items[i]->path = memory_zeroed(1, sizeof(struct holder_path));
    vector_free(&largest);
}

static void find_paths(struct judging *judging)
{
    size_t steps = 0;

    choose_largest(judging->scan, false);
    choose_largest(judging->scan, true);
    for (size_t i = 0; i < judging->first_of_sites.count && steps <= MAX_PATH_STEPS; i++) {
        uint32_t block = judging->first_of_sites.items[i];
        struct holder_path *path =
            scan_site(judging->scan, judging->graph->blocks.items[block].site)->path;

        if (path)
            trace_path(judging, block, path, &steps);
    }
}

void scan_judge(struct scan *scan)
{
    struct heap_graph *graph = scan->graph;
    struct judging judging = {.scan = scan,
                              .graph = graph,
                              .parents = memory_zeroed(graph->blocks.count, sizeof(uint32_t)),
                              .unvisited = graph->blocks.count};

    if (scan->has_ignored_blocks)
        mark_ignored(&judging);
    mark_from_roots(&judging, REACH_REACHABLE);
    spread_from_ignored(&judging);
    mark_from_roots(&judging, REACH_POSSIBLE);
    spare_doubtful_blocks(&judging);
    for (uint32_t i = 0; i < graph->blocks.count; i++) {
        if (!graph->marks[i].visited)
            mark_lost_structure(&judging, i);
    }
    count_verdicts(&judging);
    find_paths(&judging);
    vector_free(&judging.level);
    vector_free(&judging.next_level);
    vector_free(&judging.deferred);
    vector_free(&judging.site_is_reached);
    vector_free(&judging.first_of_sites);
    free(judging.parents);
}
