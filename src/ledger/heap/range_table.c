/*
 * The pieces form a treap: a search tree by address in which each piece has a higher random
 * priority than those below it, which keeps it balanced. Tables share subtrees, so a change first
 * copies the shared pieces on its way down from the root.
 */
#include "ledger/heap/range_table.h"

#include <sys/param.h>

struct piece {
    uint64_t start;
    uint64_t end;
    struct piece *lower;
    struct piece *higher;
    uint32_t owners; /* the tables and pieces that point to it */
    uint32_t priority;
    uint64_t serial; /* of its mapping's first piece. Ids need not be unique, and this is. */
    struct mapping mapping;
};

struct split_mapping {
    uint64_t serial;
    uint64_t extra_pieces;
};

typedef VECTOR(struct piece *) piece_stack;

static const struct item_type split_type = {sizeof(struct split_mapping), NULL};

static const struct piece *find_first_overlap(const struct range_table *table, uint64_t start,
                                              uint64_t end)
{
    const struct piece *first = NULL;

    if (start >= end)
        return NULL;
    for (const struct piece *piece = table->root; piece;) {
        if (piece->end <= start) {
            piece = piece->higher;
        } else {
            first = piece;
            piece = piece->start <= start ? NULL : piece->lower;
        }
    }
    return first && first->start < end ? first : NULL;
}

static struct piece *share(struct piece *piece)
{
    if (piece)
        piece->owners++;
    return piece;
}

/* `link` must be the root, or part of a piece that is private already. */
static struct piece *make_private(struct piece **link)
{
    struct piece *piece = *link;

    if (piece->owners > 1) {
        piece->owners--;
        piece = *link = memory_copy(piece, sizeof(*piece));
        piece->owners = 1;
        share(piece->lower);
        share(piece->higher);
    }
    return piece;
}

/* The link to the piece that starts there, which must exist. Makes the way to it private. */
static struct piece **link_to_change(struct range_table *table, uint64_t start)
{
    struct piece **link = &table->root;

    while (*link) {
        struct piece *piece = make_private(link);

        if (piece->start == start)
            return link;
        link = start < piece->start ? &piece->lower : &piece->higher;
    }
    abort();
}

static void add_piece(struct range_table *table, struct piece contents)
{
    struct piece *added = memory_copy(&contents, sizeof(contents));
    struct piece **link = &table->root;
    struct piece **lower = &added->lower;
    struct piece **higher = &added->higher;

    added->owners = 1;
    added->priority = (uint32_t)(word_hash(++table->last_serial) >> 32);
    while (*link && (*link)->priority > added->priority) {
        struct piece *above = make_private(link);

        link = added->start < above->start ? &above->lower : &above->higher;
    }

    /* The subtree whose place it takes is divided between its two sides. */
    for (struct piece *rest = *link; rest;) {
        struct piece *piece = make_private(&rest);

        if (piece->start < added->start) {
            *lower = piece;
            lower = &piece->higher;
            rest = piece->higher;
        } else {
            *higher = piece;
            higher = &piece->lower;
            rest = piece->lower;
        }
    }
    *lower = *higher = NULL;
    *link = added;
    table->piece_count++;
}

/* Its two subtrees are merged in its place. */
static void remove_piece(struct range_table *table, struct piece **link)
{
    struct piece *lower = (*link)->lower;
    struct piece *higher = (*link)->higher;

    free(*link);
    while (lower && higher) {
        if (lower->priority > higher->priority) {
            *link = make_private(&lower);
            link = &lower->higher;
            lower = *link;
        } else {
            *link = make_private(&higher);
            link = &higher->lower;
            higher = *link;
        }
    }
    *link = lower ?: higher;
    table->piece_count--;
}

void range_table_add(struct range_table *table, struct mapping mapping)
{
    add_piece(table, (struct piece){mapping.address, mapping.address + mapping.size,
                                    .serial = table->last_serial + 1, .mapping = mapping});
}

/* Returns whether that was the mapping's last piece. */
static bool uncount_piece(struct range_table *table, uint64_t serial)
{
    if (!shared_map_find(&table->split, &split_type, serial))
        return true;

    struct split_mapping *split = shared_map_change(&table->split, &split_type, serial);

    if (--split->extra_pieces == 0)
        shared_map_remove(&table->split, &split_type, split);
    return false;
}

/* Takes [from, to) out of a piece. Returns whether that has ended its mapping. */
static bool cut_piece(struct range_table *table, struct piece whole, uint64_t from, uint64_t to)
{
    struct piece **link = link_to_change(table, whole.start);

    if (whole.start == from && whole.end == to) {
        remove_piece(table, link);
        return uncount_piece(table, whole.serial);
    }
    if (whole.start == from) {
        (*link)->start = to;
        return false;
    }
    (*link)->end = from;
    if (to < whole.end) {
        struct split_mapping *split = shared_map_obtain(&table->split, &split_type, whole.serial);

        split->extra_pieces++;
        whole.start = to;
        add_piece(table, whole);
    }
    return false;
}

void range_table_remove(struct range_table *table, uint64_t start, uint64_t end, uint64_t newest_id,
                        range_listener *listener, void *context)
{
    for (const struct piece *piece; (piece = find_first_overlap(table, start, end));) {
        struct piece whole = *piece;
        uint64_t from = MAX(start, whole.start);
        uint64_t to = MIN(end, whole.end);

        start = to;
        if (whole.mapping.id > newest_id)
            continue;

        bool ended = cut_piece(table, whole, from, to);

        if (listener)
            listener(context, &whole.mapping, to - from, ended);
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

const struct mapping *range_table_find(const struct range_table *table, uint64_t address)
{
    const struct piece *piece = find_first_overlap(table, address, address + 1);

    return piece ? &piece->mapping : NULL;
}

void range_table_set_site(struct range_table *table, uint64_t address, uint32_t site)
{
    (*link_to_change(table, address))->mapping.site = site;
}

void range_table_visit(const struct range_table *table, range_visitor *visitor, void *context)
{
    piece_stack above = {0};

    for (struct piece *piece = table->root; piece || above.count; piece = piece->higher) {
        for (; piece; piece = piece->lower)
            vector_push(&above, piece);
        piece = above.items[--above.count];
        visitor(context, &piece->mapping, piece->start, piece->end);
    }
    vector_free(&above);
}

void range_table_copy(struct range_table *copy, struct range_table *table)
{
    *copy = (struct range_table){share(table->root), table->piece_count, table->last_serial,
                                 shared_map_copy(&table->split)};
}

static void release(struct piece *piece, piece_stack *unowned)
{
    if (piece && --piece->owners == 0)
        vector_push(unowned, piece);
}

void range_table_free(struct range_table *table)
{
    piece_stack unowned = {0};

    release(table->root, &unowned);
    while (unowned.count) {
        struct piece *piece = unowned.items[--unowned.count];

        release(piece->lower, &unowned);
        release(piece->higher, &unowned);
        free(piece);
    }
    vector_free(&unowned);
    shared_map_free(&table->split, &split_type, NULL);
    *table = (struct range_table){0};
}
