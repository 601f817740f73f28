#include "ledger/annotations/scopes.h"

#include "ledger/annotations/layers.h"

/* The maps hold a struct member for each live block. */
struct scope {
    struct shared_map awaited; /* the blocks that no close has judged yet */
    struct shared_map judged;
    /* The blocks whose bytes count. It is kept only once a pool's block may lie in one of them. */
    struct range_table counted;
    bool has_pools;
};

struct scope_index {
    uint64_t name;
    uint64_t index;
};

struct member {
    struct any_block block; /* whose id is the key */
    bool is_inner;          /* it lies in another block of the scope, which has its bytes */
    bool has_escaped;
};

static const struct item_type member_type = {sizeof(struct member), NULL};

static struct scope *find_scope(const struct scopes *scopes, const char *name,
                                struct totals **totals)
{
    const struct scope_index *known =
        name ? word_map_find(&scopes->by_name, (uintptr_t)name) : NULL;

    if (!known)
        return NULL;
    *totals = &scopes->totals.items[known->index].totals;
    return &scopes->members.items[known->index];
}

static struct scope *scope_of(const struct scopes *scopes, const struct any_block *block,
                              struct totals **totals)
{
    return find_scope(scopes, journal_labels(scopes->journal, block->site).of[LABEL_SCOPE], totals);
}

void scopes_declare(struct scopes *scopes, const char *name)
{
    if (word_map_find(&scopes->by_name, (uintptr_t)name))
        return;

    struct scope_index *known = word_map_obtain(&scopes->by_name, (uintptr_t)name);

    known->index = scopes->members.count;
    vector_push(&scopes->members, (struct scope){0});
    vector_push(&scopes->totals, (struct named_totals){.name = name});
}

static void index_members(struct scope *scope, const struct shared_map *members)
{
    struct shared_map_cursor cursor = {0};
    const struct member *member;

    while ((member = shared_map_next(members, &member_type, &cursor)))
        range_table_put(&scope->counted, range_of(&member->block));
}

static bool lies_inside(struct scope *scope, const struct any_block *block)
{
    if (!scope->has_pools) {
        scope->has_pools = true;
        index_members(scope, &scope->awaited);
        index_members(scope, &scope->judged);
    }

    const struct mapping *outer = range_table_find(&scope->counted, block->address);

    return outer && block->address + block->size <= outer->address + outer->size;
}

static struct weight weigh(const struct scopes *scopes, const struct member *member)
{
    struct weight weight = journal_weigh(scopes->journal, &member->block);

    weight.bytes = member->is_inner ? 0 : weight.bytes;
    return weight;
}

void scopes_add(struct scopes *scopes, const struct any_block *block)
{
    struct totals *totals;
    struct scope *scope = scope_of(scopes, block, &totals);

    if (!scope)
        return;

    struct member member = {
        *block, layer_of(scopes->journal, block) == LAYER_POOLS && lies_inside(scope, block),
        false};

    *(struct member *)shared_map_obtain(&scope->awaited, &member_type, block->id) = member;
    if (scope->has_pools && !member.is_inner)
        range_table_put(&scope->counted, range_of(block));
    totals_add(totals, weigh(scopes, &member), scopes->journal->time_ns);
}

/* Finds a member and the map that has it, and takes its range out of the counted ones. */
static struct member *lift_member(struct scope *scope, uint64_t id, struct shared_map **members)
{
    *members =
        shared_map_find(&scope->awaited, &member_type, id) ? &scope->awaited : &scope->judged;

    struct member *member = shared_map_change(*members, &member_type, id);

    if (scope->has_pools && !member->is_inner)
        range_table_take(&scope->counted, range_of(&member->block));
    return member;
}

void scopes_subtract(struct scopes *scopes, const struct any_block *block, bool cancelled)
{
    struct totals *totals;
    struct shared_map *members;
    struct scope *scope = scope_of(scopes, block, &totals);

    if (!scope)
        return;

    struct member *member = lift_member(scope, block->id, &members);

    tally_subtract(&totals->tally, weigh(scopes, member), cancelled);
    shared_map_remove(members, &member_type, member);
}

void scopes_update(struct scopes *scopes, const struct any_block *block)
{
    struct totals *totals;
    struct shared_map *members;
    struct scope *scope = scope_of(scopes, block, &totals);

    if (!scope)
        return;

    struct member *member = lift_member(scope, block->id, &members);

    member->block = *block;
    if (scope->has_pools && !member->is_inner)
        range_table_put(&scope->counted, range_of(block));
}

/* Moves every awaited block to the judged ones, and lists those that have escaped. */
static any_block_list judge_members(struct scope *scope, uint64_t last_excused_id)
{
    struct shared_map_cursor cursor = {0};
    any_block_list escaped = {0};
    const struct member *awaited;

    while ((awaited = shared_map_next(&scope->awaited, &member_type, &cursor))) {
        struct member *judged = shared_map_obtain(&scope->judged, &member_type, awaited->block.id);

        *judged = *awaited;
        judged->has_escaped = judged->block.id > last_excused_id;
        if (judged->has_escaped)
            vector_push(&escaped, judged->block);
    }
    shared_map_free(&scope->awaited, &member_type, NULL);
    return escaped;
}

static int compare_ids(const void *left, const void *right)
{
    return ORDER(((const struct any_block *)left)->id, ((const struct any_block *)right)->id);
}

bool scopes_close(struct scopes *scopes, const char *name, struct stack_id stack,
                  struct findings *findings)
{
    struct totals *totals;
    struct scope *scope = find_scope(scopes, name, &totals);

    if (!scope)
        return false;

    any_block_list escaped = judge_members(scope, scopes->last_excused_id);

    vector_sort(&escaped, compare_ids);
    VECTOR_FOR_EACH(block, &escaped)
        findings_record(
            findings,
            (struct ledger_finding){.figures = {.kind = FINDING_ESCAPED, .address = block->address},
                                    .stack = stack},
            block);
    vector_free(&escaped);
    return true;
}

bool scopes_has_escaped(const struct scopes *scopes, const struct any_block *block)
{
    struct totals *totals;
    const struct scope *scope = scope_of(scopes, block, &totals);
    const struct member *member =
        scope ? shared_map_find(&scope->judged, &member_type, block->id) : NULL;

    return member && member->has_escaped;
}

void scopes_excuse_live_blocks(struct scopes *scopes)
{
    scopes->last_excused_id = scopes->journal->last_id;
}

void scopes_inherit(struct scopes *child, struct scopes *parent)
{
    child->by_name = word_map_copy(&parent->by_name);
    child->last_excused_id = parent->last_excused_id;
    VECTOR_FOR_EACH(scope, &parent->totals)
        vector_push(&child->totals,
                    (struct named_totals){
                        scope->name, totals_inherited(&scope->totals, child->journal->time_ns)});
    VECTOR_FOR_EACH(scope, &parent->members) {
        vector_push(&child->members,
                    (struct scope){shared_map_copy(&scope->awaited),
                                   shared_map_copy(&scope->judged), .has_pools = scope->has_pools});
        range_table_copy(&vector_last(&child->members)->counted, &scope->counted);
    }
}

void scopes_settle(struct scopes *scopes)
{
    VECTOR_FOR_EACH(scope, &scopes->members) {
        shared_map_free(&scope->awaited, &member_type, NULL);
        shared_map_free(&scope->judged, &member_type, NULL);
        range_table_free(&scope->counted);
    }
    vector_free(&scopes->members);
    word_map_free(&scopes->by_name);
}

void scopes_free(struct scopes *scopes)
{
    scopes_settle(scopes);
    vector_free(&scopes->totals);
}
