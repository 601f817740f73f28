/* Each thread's scopes, the totals of each scope, and the blocks that escape one. */
#include <sys/param.h>

#include "ledger/annotations.h"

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

const char *scopes_innermost(const struct ledger *ledger, uint32_t tid)
{
    const struct annotated_thread *thread =
        word_map_find(&ledger->annotations->threads, (uint64_t)tid + 1);

    return thread && thread->depth > thread->forgotten_depth
               ? thread->scopes[(thread->depth - 1) % MAX_SCOPE_DEPTH]
               : NULL;
}

static struct scope *find_scope(const struct ledger *ledger, const char *name,
                                struct totals **totals)
{
    const struct scope_index *known =
        name ? word_map_find(&ledger->annotations->scope_indexes, (uintptr_t)name) : NULL;

    if (!known)
        return NULL;
    *totals = &ledger->scopes.items[known->index].totals;
    return &ledger->annotations->scopes.items[known->index];
}

static struct scope *scope_of(const struct ledger *ledger, const struct any_block *block,
                              struct totals **totals)
{
    return find_scope(ledger, ledger_labels(ledger, block->site).of[LABEL_SCOPE], totals);
}

/* A scope without a usable name is entered all the same, so that its leave has a partner. */
void scopes_enter(struct ledger *ledger, const struct event *event)
{
    struct annotations *annotations = ledger->annotations;
    const char *name = annotations_name(ledger, event->annotation->texts[0]);
    struct annotated_thread *thread = annotations_thread(ledger, event->tid);
    struct totals *totals;

    thread->scopes[thread->depth++ % MAX_SCOPE_DEPTH] = name;
    if (thread->depth - thread->forgotten_depth > MAX_SCOPE_DEPTH) {
        thread->forgotten_depth++;
        ledger->misuses[MISUSE_DEEP_SCOPE]++;
    }
    if (!name || find_scope(ledger, name, &totals))
        return;

    struct scope_index *known = word_map_obtain(&annotations->scope_indexes, (uintptr_t)name);

    known->index = annotations->scopes.count;
    vector_push(&annotations->scopes, (struct scope){0});
    vector_push(&ledger->scopes, (struct named_totals){.name = name});
}

void scopes_leave(struct ledger *ledger, const struct event *event)
{
    struct annotated_thread *thread = annotations_thread(ledger, event->tid);

    if (thread->depth)
        thread->depth--;
    else
        ledger->misuses[MISUSE_STRAY_LEAVE] += ledger->seen_all;
    thread->forgotten_depth = MIN(thread->forgotten_depth, thread->depth);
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

static struct weight weigh(const struct ledger *ledger, const struct member *member)
{
    struct weight weight = ledger_weigh(ledger, &member->block);

    weight.bytes = member->is_inner ? 0 : weight.bytes;
    return weight;
}

void scopes_add(struct ledger *ledger, const struct any_block *block)
{
    struct totals *totals;
    struct scope *scope = scope_of(ledger, block, &totals);

    if (!scope)
        return;

    struct member member = {
        *block, layer_of(ledger, block) == LAYER_POOLS && lies_inside(scope, block), false};

    *(struct member *)shared_map_obtain(&scope->awaited, &member_type, block->id) = member;
    if (scope->has_pools && !member.is_inner)
        range_table_put(&scope->counted, range_of(block));
    totals_add(totals, weigh(ledger, &member), ledger->time_ns);
}

/* Takes its range out, for the caller to end or move it. */
static struct member *lift_member(struct scope *scope, uint64_t id, struct shared_map **members)
{
    *members =
        shared_map_find(&scope->awaited, &member_type, id) ? &scope->awaited : &scope->judged;

    struct member *member = shared_map_change(*members, &member_type, id);

    if (scope->has_pools && !member->is_inner)
        range_table_take(&scope->counted, range_of(&member->block));
    return member;
}

void scopes_subtract(struct ledger *ledger, const struct any_block *block, bool cancelled)
{
    struct totals *totals;
    struct shared_map *members;
    struct scope *scope = scope_of(ledger, block, &totals);

    if (!scope)
        return;

    struct member *member = lift_member(scope, block->id, &members);

    tally_subtract(&totals->tally, weigh(ledger, member), cancelled);
    shared_map_remove(members, &member_type, member);
}

void scopes_update(struct ledger *ledger, const struct any_block *block)
{
    struct totals *totals;
    struct shared_map *members;
    struct scope *scope = scope_of(ledger, block, &totals);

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

/* A block escapes once, however often its scope is closed. */
void scopes_close(struct ledger *ledger, const struct event *event)
{
    struct totals *totals;
    struct scope *scope =
        find_scope(ledger, annotations_name(ledger, event->annotation->texts[0]), &totals);

    if (!scope) {
        ledger->misuses[MISUSE_UNKNOWN_SCOPE] += ledger->seen_all;
        return;
    }

    any_block_list escaped = judge_members(scope, ledger->annotations->last_excused_id);

    vector_sort(&escaped, compare_ids);
    VECTOR_FOR_EACH(block, &escaped)
        findings_record(
            ledger,
            (struct ledger_finding){.figures = {.kind = FINDING_ESCAPED, .address = block->address},
                                    .stack = event->stack},
            block);
    vector_free(&escaped);
}

bool scopes_has_escaped(const struct ledger *ledger, const struct any_block *block)
{
    struct totals *totals;
    const struct scope *scope = scope_of(ledger, block, &totals);
    const struct member *member =
        scope ? shared_map_find(&scope->judged, &member_type, block->id) : NULL;

    return member && member->has_escaped;
}

void scopes_copy(struct annotations *copy, struct annotations *annotations)
{
    copy->scope_indexes = word_map_copy(&annotations->scope_indexes);
    copy->last_excused_id = annotations->last_excused_id;
    VECTOR_FOR_EACH(scope, &annotations->scopes) {
        vector_push(&copy->scopes,
                    (struct scope){shared_map_copy(&scope->awaited),
                                   shared_map_copy(&scope->judged), .has_pools = scope->has_pools});
        range_table_copy(&vector_last(&copy->scopes)->counted, &scope->counted);
    }
}

void scopes_free(struct annotations *annotations)
{
    VECTOR_FOR_EACH(scope, &annotations->scopes) {
        shared_map_free(&scope->awaited, &member_type, NULL);
        shared_map_free(&scope->judged, &member_type, NULL);
        range_table_free(&scope->counted);
    }
    vector_free(&annotations->scopes);
    word_map_free(&annotations->scope_indexes);
}
