#include "ledger/range_table.h"

#include <search.h>
#include <sys/param.h>

#include "base/vector.h"
#include "base/word_map.h"

struct piece {
    uint64_t start;
    uint64_t end;
    struct mapping *mapping;
};

/* Pieces never overlap, so a search for a range finds some piece that overlaps it. */
static int compare_pieces(const void *left, const void *right)
{
    const struct piece *a = left;
    const struct piece *b = right;

    return (a->start >= b->end) - (a->end <= b->start);
}

static struct piece *find_overlap(const struct range_table *table, uint64_t start, uint64_t end)
{
    struct piece wanted = {.start = start, .end = end};
    struct piece **found = start < end ? tfind(&wanted, &table->root, compare_pieces) : NULL;

    return found ? *found : NULL;
}

static struct piece *find_first_overlap(const struct range_table *table, uint64_t start,
                                        uint64_t end)
{
    struct piece *first = NULL;

    for (struct piece *piece; (piece = find_overlap(table, start, end)); end = piece->start)
        first = piece;
    return first;
}

static void add_piece(struct range_table *table, struct piece piece)
{
    if (!tsearch(memory_copy(&piece, sizeof(piece)), &table->root, compare_pieces))
        abort();
    piece.mapping->piece_count++;
    table->piece_count++;
}

static void free_piece(void *node)
{
    struct piece *piece = node;

    if (--piece->mapping->piece_count == 0)
        free(piece->mapping);
    free(piece);
}

void range_table_add(struct range_table *table, struct mapping mapping)
{
    mapping.piece_count = 0;
    add_piece(table, (struct piece){mapping.address, mapping.address + mapping.size,
                                    memory_copy(&mapping, sizeof(mapping))});
}

void range_table_remove(struct range_table *table, uint64_t start, uint64_t end, uint64_t newest_id,
                        range_listener *listener, void *context)
{
    for (struct piece *piece; (piece = find_first_overlap(table, start, end));) {
        struct piece whole = *piece;
        uint64_t from = MAX(start, whole.start);
        uint64_t to = MIN(end, whole.end);

        start = to;
        if (whole.mapping->id > newest_id)
            continue;
        tdelete(piece, &table->root, compare_pieces);
        table->piece_count--;
        if (whole.start < from)
            add_piece(table, (struct piece){whole.start, from, whole.mapping});
        if (to < whole.end)
            add_piece(table, (struct piece){to, whole.end, whole.mapping});
        if (listener)
            listener(context, whole.mapping, to - from, whole.mapping->piece_count == 1);
        free_piece(piece);
    }
}

void range_table_put(struct range_table *table, struct mapping mapping)
{
    range_table_remove(table, mapping.address, mapping.address + mapping.size, UINT64_MAX, NULL,
                       NULL);
    range_table_add(table, mapping);
}

void range_table_take(struct range_table *table, struct mapping mapping)
{
    range_table_remove(table, mapping.address, mapping.address + mapping.size, mapping.id, NULL,
                       NULL);
}

struct mapping *range_table_find(const struct range_table *table, uint64_t address)
{
    const struct piece *piece = find_overlap(table, address, address + 1);

    return piece ? piece->mapping : NULL;
}

struct visit {
    range_visitor *visitor;
    void *context;
};

static void visit_node(const void *node, VISIT order, void *closure)
{
    const struct piece *piece = *(struct piece *const *)node;
    const struct visit *visit = closure;

    if (order == postorder || order == leaf)
        visit->visitor(visit->context, piece->mapping, piece->start, piece->end);
}

void range_table_visit(const struct range_table *table, range_visitor *visitor, void *context)
{
    twalk_r(table->root, visit_node, &(struct visit){visitor, context});
}

struct copied_mapping {
    uint64_t original;
    struct mapping *copy;
};

struct copying {
    struct range_table *table;
    struct word_map mappings;
};

static void copy_piece(void *context, const struct mapping *mapping, uint64_t start, uint64_t end)
{
    struct copying *copying = context;
    struct copied_mapping *known =
        word_map_obtain(&copying->mappings, sizeof(*known), (uintptr_t)mapping);

    if (!known->copy) {
        known->copy = memory_copy(mapping, sizeof(*mapping));
        known->copy->piece_count = 0;
    }
    add_piece(copying->table, (struct piece){start, end, known->copy});
}

void range_table_copy(struct range_table *copy, const struct range_table *table)
{
    struct copying copying = {.table = copy};

    *copy = (struct range_table){0};
    range_table_visit(table, copy_piece, &copying);
    word_map_free(&copying.mappings);
}

void range_table_free(struct range_table *table)
{
    tdestroy(table->root, free_piece);
    *table = (struct range_table){0};
}
