#include "stack/address_space.h"

#include "base/clock.h"

enum {
    MAX_RULES = 1 << 20,
    SEARCH_INTERVAL_MS = 20,
    QUICK_SEARCH_MS = 5,
};

#define TELL_SUBSCRIBERS(space, news, ...)                                                         \
    for (struct rule_subscriber *each = (space)->subscribers;                                      \
         each < (space)->subscribers + SUBSCRIBER_COUNT; each++)                                   \
    each->news ? each->news(each->context, __VA_ARGS__) : (void)0

static bool is_still_valid(const struct address_space *space, const struct learnt_rule *learnt)
{
    uint64_t pc = learnt_rule_pc(learnt);
    const struct module *module = code_map_find(&space->code, pc);

    if (!module || !learnt->rule.frame)
        return false;

    const struct frame *frame = &space->stacks->frames.items[learnt->rule.frame - 1];
    return frame->object == module->object && frame->address == pc - module->bias;
}

static void forget_rules(struct address_space *space, bool keep_valid)
{
    learnt_rules old = space->rules;

    space->rules = (learnt_rules){0};
    word_map_reserve(&space->rules, keep_valid ? word_map_count(&old) : 0);
    WORD_MAP_FOR_EACH(learnt, &old) {
        if (keep_valid && is_still_valid(space, learnt))
            *word_map_obtain(&space->rules, learnt->key) = *learnt;
        else
            TELL_SUBSCRIBERS(space, forgotten, learnt_rule_pc(learnt), learnt->rule);
    }
    word_map_free(&old);
}

/* The present mappings tell of a past call only if the loader has not changed them since. */
bool address_space_add_unlisted(struct address_space *space)
{
    if (*space->loader_changes != space->applied_change)
        return false;
    code_map_read_present(&space->code);
    return true;
}

/* A runtime maps code in bursts, so a quick search that finds some may be followed by another. */
static bool search_for_code(struct address_space *space, uint64_t pc)
{
    uint64_t now = clock_now_ns();

    if (now < space->next_search_ns || !address_space_add_unlisted(space))
        return false;
    if (!code_map_find(&space->code, pc) || clock_now_ns() - now > QUICK_SEARCH_MS * MILLISECOND_NS)
        space->next_search_ns = now + SEARCH_INTERVAL_MS * MILLISECOND_NS;
    return true;
}

static union unwind_rule make_rule(struct address_space *space, uint64_t pc)
{
    const struct module *module = code_map_find(&space->code, pc);

    if (!module)
        return (union unwind_rule){.kind = UNWIND_CUT};
    if (!module->object)
        return generated_code_rule(&space->generated, space->stacks, space->code.tid, pc);
    return stack_store_native_frame(space->stacks, module->object, pc - module->bias);
}

union unwind_rule address_space_rule(struct address_space *space, uint64_t pc)
{
    const union unwind_rule cut = {.kind = UNWIND_CUT};

    if (pc >> ARCH_ADDRESS_BITS)
        return cut;

    struct learnt_rule *learnt = word_map_find(&space->rules, pc + 1);
    if (!learnt) {
        if (!code_map_find(&space->code, pc) && !search_for_code(space, pc))
            return cut;

        union unwind_rule rule = make_rule(space, pc);
        if (word_map_count(&space->rules) >= MAX_RULES)
            forget_rules(space, false);
        learnt = word_map_obtain(&space->rules, pc + 1);
        learnt->rule = rule;
    }
    TELL_SUBSCRIBERS(space, learnt, pc, learnt->rule);
    return learnt->rule;
}

void address_space_apply_change(struct address_space *space, const struct library_change *change)
{
    const volatile uint32_t *changes = space->loader_changes;

    /* After a gap, another library may lie where a known one did. */
    if (!change->is_whole || change->number != space->applied_change + 1)
        space->code.modules.count = 0;
    if (change->is_whole)
        code_map_apply_list(&space->code, &change->libraries, changes, change->number);
    else if (*changes == change->number)
        code_map_read_present(&space->code);
    forget_rules(space, true);
    space->next_search_ns = 0;
    space->applied_change = change->number;
    TELL_SUBSCRIBERS(space, caught_up, change->number);
}

void address_space_review_generated(struct address_space *space)
{
    address_list outdated =
        generated_code_review(&space->generated, space->stacks, space->code.tid);

    VECTOR_FOR_EACH(pc, &outdated) {
        struct learnt_rule *learnt = word_map_find(&space->rules, *pc + 1);

        if (learnt) {
            TELL_SUBSCRIBERS(space, forgotten, *pc, learnt->rule);
            word_map_remove(&space->rules, learnt);
        }
    }
    if (outdated.count)
        TELL_SUBSCRIBERS(space, caught_up, space->applied_change);
    vector_free(&outdated);
}

void address_space_free(struct address_space *space)
{
    forget_rules(space, false);
    generated_code_free(&space->generated);
    code_map_free(&space->code);
}
