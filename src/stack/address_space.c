#include "stack/address_space.h"

#include "base/clock.h"
#include "source/uprobes/rule_table.h"

enum {
    MAX_RULES = 1 << 20,
    FIRST_RULE_MASK = 255,
    MAX_LIBRARIES = 8192,
    SEARCH_INTERVAL_MS = 20,
};

struct learnt_rule {
    uint64_t key;
    union unwind_rule rule;
};

static uint64_t pc_of(const struct learnt_rule *learnt)
{
    return learnt->key & ((UINT64_C(1) << ARCH_ADDRESS_BITS) - 1);
}

static bool still_holds(const struct address_space *space, const struct learnt_rule *learnt)
{
    const struct module *module = code_map_find(&space->code, pc_of(learnt));

    if (!module || !learnt->rule.frame)
        return false;

    const struct frame *frame = &space->stacks->frames.items[learnt->rule.frame - 1];
    return frame->object == module->object && frame->address == pc_of(learnt) - module->bias;
}

static void forget_rules(struct address_space *space, bool keep_valid)
{
    learnt_rules old = space->rules;

    space->rules = (learnt_rules){0};
    word_map_reserve(&space->rules, keep_valid ? word_map_count(&old) : 0);
    WORD_MAP_FOR_EACH(learnt, &old) {
        if (keep_valid && still_holds(space, learnt))
            memcpy(word_map_obtain(&space->rules, learnt->key), learnt, sizeof(*learnt));
        else
            rule_table_remove(space->rule_table, space->shared->rule_mask, learnt->key);
    }
    word_map_free(&old);
}

/* A walk that meets the move only misses. */
static void widen_if_crowded(struct address_space *space)
{
    uint32_t mask = space->shared->rule_mask;
    uint32_t wider = (2 * mask + 1) | FIRST_RULE_MASK;

    if (word_map_count(&space->rules) < mask || wider >> WIRE_RULE_BUCKET_BITS)
        return;
    space->shared->rule_mask = wider;
    WORD_MAP_FOR_EACH(learnt, &space->rules) {
        rule_table_remove(space->rule_table, mask, learnt->key);
        rule_table_install(space->rule_table, wider, learnt->key, learnt->rule);
    }
}

/* * Looks for code that the loader did not announce. The present mappings speak for a past call
 * only if the loader has not changed them since. Returns whether it looked.
 */
static bool search_for_code(struct address_space *space)
{
    uint64_t now = clock_now_ns();

    if (now < space->next_search_ns ||
        space->shared->loader_changes != space->shared->loader_handled)
        return false;
    code_map_read_present(&space->code);
    space->next_search_ns = now + SEARCH_INTERVAL_MS * MILLISECOND_NS;
    return true;
}

union unwind_rule address_space_rule(struct address_space *space, uint64_t pc)
{
    union unwind_rule rule = {.kind = UNWIND_CUT};
    uint64_t key = wire_rule_key(space->slot, pc);

    if (pc >> ARCH_ADDRESS_BITS)
        return rule;

    struct learnt_rule *learnt = word_map_find(&space->rules, key);
    if (!learnt) {
        if (!code_map_find(&space->code, pc) && !search_for_code(space))
            return rule;

        const struct module *module = code_map_find(&space->code, pc);
        if (module)
            rule = stack_store_frame(space->stacks, module->object, pc - module->bias);
        if (word_map_count(&space->rules) >= MAX_RULES)
            forget_rules(space, false);
        widen_if_crowded(space);
        learnt = word_map_obtain(&space->rules, key);
        learnt->rule = rule;
    }
    rule_table_install(space->rule_table, space->shared->rule_mask, key, learnt->rule);
    return learnt->rule;
}

void address_space_add_library(struct address_space *space, const struct wire_library *library)
{
    if (space->libraries.count >= MAX_LIBRARIES)
        return;
    vector_push(&space->libraries, *library);
    vector_last(&space->libraries)->path[WIRE_PATH_SIZE - 1] = '\0';
}

void address_space_apply_change(struct address_space *space, const struct wire_call *change)
{
    volatile struct wire_process *shared = space->shared;
    uint32_t number = (uint32_t)change->address;
    bool is_whole = change->size == space->libraries.count;

    if (!is_whole || number != shared->loader_handled + 1)
        space->code.modules.count = 0;
    if (is_whole)
        code_map_apply_list(&space->code, &space->libraries, &shared->loader_changes, number);
    else if (shared->loader_changes == number)
        code_map_read_present(&space->code);
    forget_rules(space, true);
    space->next_search_ns = 0;
    shared->loader_handled = number;
}

void address_space_free(struct address_space *space)
{
    forget_rules(space, false);
    code_map_free(&space->code);
    vector_free(&space->libraries);
}
