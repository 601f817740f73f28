/* The one pass over the process's memory, in order of address. */
#include <sys/param.h>

#include "arch/arch.h"
#include "scan/packed.h"
#include "scan/sought.h"
#include "scan/types.h"

enum {
    CHUNK_BYTES = 256 << 10,
    MAX_EDGES = 1 << 30,
    MAX_ROOT_EDGES = 1 << 28,
};

struct pass {
    struct scan *scan;
    const struct scan_plan *plan;
    const struct memory_reader *reader;
    struct block_finder finder;
    struct typing typing;
    struct sought sought;
    uint32_t block;   /* the first that does not end before the position */
    uint32_t started; /* blocks whose first edge is known */
    size_t root;      /* the first root area that does not end before the position */
    uint64_t *buffer; /* for a chunk; the word before it has the end of the chunk before */
    uint64_t read_until;
    packed_pointers packed; /* those that end in the chunk */
    size_t next_packed;
};

static void add_root_edge(struct pass *pass, struct root_edge edge)
{
    if (pass->scan->graph->roots.count < MAX_ROOT_EDGES)
        vector_push(&pass->scan->graph->roots, edge);
    else
        pass->scan->reached_limit = true;
}

static void add_edge(struct pass *pass, struct edge edge)
{
    if (pass->scan->graph->edges.count < MAX_EDGES)
        vector_push(&pass->scan->graph->edges, edge);
    else
        pass->scan->reached_limit = true;
}

/* A free chunk's header begins in the last word of the block before it. */
static bool is_chunk_header(const struct heap_graph *graph, struct edge edge, uint64_t word)
{
    const struct listed_block *block = &graph->blocks.items[edge.target];

    return edge.kind != POINTER_START && word % 16 == 0 &&
           (uint64_t)block->address + (uint64_t)block->size - word <= 8;
}

/* A pointer to an object's second base class is as good as one to its start. */
static inline struct edge refine(struct pass *pass, struct edge edge, uint64_t word)
{
    if ((edge.kind == POINTER_INTERIOR || edge.kind == POINTER_SECOND_WORD) &&
        typing_is_base(&pass->typing, edge.target, word))
        edge.kind = POINTER_START;
    return edge;
}

/* The next pointer at an odd offset that lies wholly in `span`, or NULL. Spans come in order. */
static inline const struct packed_pointer *take_packed(struct pass *pass, struct span span)
{
    while (pass->next_packed < pass->packed.count &&
           pass->packed.items[pass->next_packed].address + 8 <= span.end) {
        const struct packed_pointer *pointer = &pass->packed.items[pass->next_packed++];

        if (pointer->address >= span.start)
            return pointer;
    }
    return NULL;
}

/* `words` holds the memory from `address` on. */
static void read_root_words(struct pass *pass, const struct root_area *area, uint64_t address,
                            const uint64_t *words, size_t count)
{
    struct found_pointer found[FINDER_BATCH_WORDS];
    size_t found_count = block_finder_find(&pass->finder, words, count, found);

    if (pass->sought.extent)
        sought_look_through(&pass->sought, address, words, count);
    for (const struct found_pointer *each = found; each < found + found_count; each++) {
        if (!area->has_chunk_pointers ||
            !is_chunk_header(pass->scan->graph, each->edge, words[each->word]))
            add_root_edge(pass, (struct root_edge){address + 8 * each->word,
                                                   refine(pass, each->edge, words[each->word]),
                                                   area->kind, area->tid});
    }
}

/* `words` holds the memory from `span.start` on, which lies outside every block. */
static void read_roots(struct pass *pass, struct span span, const uint64_t *words)
{
    const struct scan_plan *plan = pass->plan;

    while (pass->root < plan->roots.count && plan->roots.items[pass->root].span.end <= span.start)
        pass->root++;
    for (size_t i = pass->root; i < plan->roots.count && plan->roots.items[i].span.start < span.end;
         i++) {
        const struct root_area *area = &plan->roots.items[i];
        uint64_t end = MIN(span.end, area->span.end);

        for (uint64_t at = roundup(MAX(span.start, area->span.start), 8); at + 8 <= end;
             at += 8 * FINDER_BATCH_WORDS)
            read_root_words(pass, area, at, words + (at - span.start) / 8,
                            MIN((end - at) / 8, FINDER_BATCH_WORDS));

        struct span whole = {MAX(span.start - 8, area->span.start), end};
        for (const struct packed_pointer *each; (each = take_packed(pass, whole));)
            add_root_edge(
                pass, (struct root_edge){
                          each->address, {each->target, POINTER_DISGUISED}, area->kind, area->tid});
    }
}

static void start_blocks(struct pass *pass, uint32_t last)
{
    struct heap_graph *graph = pass->scan->graph;

    while (pass->started <= last)
        graph->first_edges[pass->started++] = (uint32_t)graph->edges.count;
}

static void read_block(struct pass *pass, struct span span, const uint64_t *words)
{
    struct heap_graph *graph = pass->scan->graph;
    const struct listed_block *block = &graph->blocks.items[pass->block];
    size_t count = (span.end - span.start) / 8;
    struct found_pointer found[FINDER_BATCH_WORDS];

    start_blocks(pass, pass->block);
    if (pass->sought.extent)
        sought_look_through(&pass->sought, span.start, words, count);
    if (count && span.start == block->address) {
        /* What new[] and some wrappers put before the data: a count of elements, or of bytes. */
        graph->marks[pass->block].has_length =
            words[0] ? words[0] < block->size && ((uint64_t)block->size - 8) % words[0] == 0
                     : block->size == 8;
        typing_note(&pass->typing, pass->block, words[0]);
    }
    for (size_t done = 0; done < count; done += FINDER_BATCH_WORDS) {
        size_t found_count = block_finder_find(&pass->finder, words + done,
                                               MIN(count - done, FINDER_BATCH_WORDS), found);

        for (size_t i = 0; i < found_count; i++) {
            if (found[i].edge.target != pass->block)
                add_edge(pass, refine(pass, found[i].edge, words[done + found[i].word]));
        }
    }
    for (const struct packed_pointer *each;
         (each = take_packed(pass, (struct span){block->address, span.end}));)
        add_edge(pass, (struct edge){each->target, POINTER_DISGUISED});
}

static void clear_dead_parts(struct pass *pass, struct span chunk)
{
    const struct span *dead;

    for (uint64_t at = chunk.start;
         at < chunk.end && (dead = span_list_from(&pass->plan->dead, at)) &&
         dead->start < chunk.end;
         at = dead->end) {
        at = MAX(at, dead->start);
        memset((char *)pass->buffer + (at - chunk.start), 0, MIN(dead->end, chunk.end) - at);
    }
}

/* One of them may begin in the last word of the chunk before. */
static void find_packed(struct pass *pass, struct span chunk)
{
    size_t lead = chunk.start == pass->read_until;
    size_t size = chunk.end - chunk.start;

    pass->packed.count = pass->next_packed = 0;
    packed_find(&pass->finder, chunk.start - 8 * lead, pass->buffer - lead, size + 8 * lead,
                &pass->packed);
    pass->buffer[-1] = pass->buffer[size / 8 - 1];
    pass->read_until = chunk.end;
}

static void read_chunk(struct pass *pass, struct span chunk)
{
    const block_list *blocks = &pass->scan->graph->blocks;

    clear_dead_parts(pass, chunk);
    find_packed(pass, chunk);
    for (uint64_t at = chunk.start; at < chunk.end;) {
        const uint64_t *words = pass->buffer + (at - chunk.start) / 8;
        struct span block = {UINT64_MAX, UINT64_MAX};

        if (pass->block < blocks->count) {
            block.start = blocks->items[pass->block].address;
            block.end = block.start + (uint64_t)blocks->items[pass->block].size;
        }

        uint64_t end = MIN(chunk.end, at < block.start ? block.start : block.end);
        if (at < block.start)
            read_roots(pass, (struct span){at, end}, words);
        else if (at < block.end)
            read_block(pass, (struct span){at, end}, words);
        else
            pass->block++;
        at = MAX(at, roundup(end, 8));
    }
}

static bool should_stop(const struct pass *pass)
{
    const struct memory_reader *reader = pass->reader;

    return pass->scan->reached_limit ||
           (reader->should_stop && reader->should_stop(reader->context));
}

static void read_present(struct pass *pass, struct span span)
{
    const struct memory_reader *reader = pass->reader;

    for (uint64_t at = span.start; at < span.end && !should_stop(pass); at += CHUNK_BYTES) {
        struct span chunk = {at, MIN(span.end, at + CHUNK_BYTES)};

        progress_reach(reader->progress, pass->block);
        if (reader->read(reader->context, at, pass->buffer, chunk.end - at)) {
            read_chunk(pass, chunk);
            continue;
        }
        for (uint64_t page = at; page < chunk.end; page += ARCH_MIN_PAGE_BYTES) {
            if (reader->read(reader->context, page, pass->buffer, ARCH_MIN_PAGE_BYTES))
                read_chunk(pass, (struct span){page, page + ARCH_MIN_PAGE_BYTES});
        }
    }
}

static void read_memory(struct pass *pass)
{
    span_list present = {0};

    VECTOR_FOR_EACH(span, &pass->plan->memory) {
        for (uint64_t at = span->start; at < span->end && !should_stop(pass);) {
            present.count = 0;
            at = pass->reader->find_present(pass->reader->context, (struct span){at, span->end},
                                            &present);
            VECTOR_FOR_EACH(part, &present)
                read_present(pass, *part);
        }
    }
    vector_free(&present);
}

struct scan *scan_read(block_list *blocks, const struct scan_plan *plan,
                       const struct memory_reader *reader, bool type_each_block)
{
    struct scan *scan = memory_zeroed(1, sizeof(*scan));
    struct heap_graph *graph = scan->graph = memory_zeroed(1, sizeof(*graph));
    AUTO_FREE uint64_t *room = memory_zeroed(1, 8 + CHUNK_BYTES + PACKED_MARGIN);
    struct pass pass = {.scan = scan,
                        .plan = plan,
                        .reader = reader,
                        .typing = {.scan = scan, .plan = plan, .reader = reader},
                        .buffer = room + 1};
    size_t count = blocks->count;
    struct found_pointer found;

    graph->blocks = *blocks;
    *blocks = (block_list){0};
    graph->first_edges = memory_zeroed(count + 1, sizeof(*graph->first_edges));
    graph->marks = memory_zeroed(count, sizeof(*graph->marks));
    graph->types = type_each_block ? memory_zeroed(count, sizeof(*graph->types)) : NULL;

    block_finder_init(&pass.finder, &graph->blocks);
    if (plan->mappings)
        sought_begin(&pass.sought, plan->mappings);
    VECTOR_FOR_EACH(word, &plan->words)
        sought_look_through(&pass.sought, 0, &word->value, 1);
    if (count || pass.sought.extent)
        read_memory(&pass);
    sought_end(&pass.sought, scan);
    start_blocks(&pass, (uint32_t)count);
    VECTOR_FOR_EACH(word, &plan->words) {
        if (block_finder_find(&pass.finder, &word->value, 1, &found))
            add_root_edge(&pass, (struct root_edge){0, refine(&pass, found.edge, word->value),
                                                    word->kind, word->tid});
    }
    VECTOR_FOR_EACH(word, &plan->fork_locals) {
        if (block_finder_find(&pass.finder, word, 1, &found))
            vector_push(&scan->fork_edges, found.edge);
    }
    VECTOR_FOR_EACH(address, &plan->ignored) {
        const struct listed_block *block = vector_floor(&graph->blocks, address, *address);

        if (block && block->address == *address)
            graph->marks[block - graph->blocks.items].is_ignored = scan->has_ignored_blocks = true;
    }
    block_finder_free(&pass.finder);
    typing_free(&pass.typing);
    vector_free(&pass.packed);
    return scan;
}
