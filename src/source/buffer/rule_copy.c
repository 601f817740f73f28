#include "source/buffer/rule_copy.h"

enum {
    ENTRIES_PER_RULE = 4, /* so that most rules are in the first place that is tried */
    MAX_WITHDRAWN = 1 << 16,
};

static void install(struct rule_copy *copy, uint64_t pc, union unwind_rule rule)
{
    volatile struct buffer_rule *entry = NULL;

    for (uint32_t probe = 0; probe < BUFFER_RULE_PROBES; probe++) {
        entry = &copy->buffer->rules[buffer_rule_place(pc, probe, copy->mask)];

        uint64_t present = entry->rule;
        uint64_t owner = entry->check ^ present;
        if (owner == pc && present == rule.bits)
            return;
        copy->count += !owner;
        if (!owner || owner == pc)
            break;
    }
    __atomic_store_n(&entry->rule, rule.bits, __ATOMIC_RELAXED);
    __atomic_store_n(&entry->check, pc ^ rule.bits, __ATOMIC_RELEASE);
}

/* A table of another size lies elsewhere, so the gate walks by the old one meanwhile. */
static void refill(struct rule_copy *copy)
{
    while (copy->mask < BUFFER_MAX_RULE_MASK &&
           word_map_count(&copy->space->rules) * ENTRIES_PER_RULE > copy->mask)
        copy->mask = 2 * copy->mask + 1;
    if (copy->count)
        memset(&copy->buffer->rules[copy->mask + 1], 0,
               (copy->mask + 1) * sizeof(struct buffer_rule));
    copy->count = 0;
    WORD_MAP_FOR_EACH(learnt, &copy->space->rules)
        install(copy, learnt_rule_pc(learnt), learnt->rule);
    __atomic_store_n(&copy->buffer->rule_mask, copy->mask, __ATOMIC_RELEASE);
}

static void note_learnt(void *context, uint64_t pc, union unwind_rule rule)
{
    struct rule_copy *copy = context;

    if (copy->count * ENTRIES_PER_RULE > copy->mask && copy->mask < BUFFER_MAX_RULE_MASK) {
        copy->mask = 2 * copy->mask + 1;
        refill(copy);
    }
    install(copy, pc, rule);
}

static void note_forgotten(void *context, uint64_t pc, union unwind_rule rule)
{
    struct rule_copy *copy = context;

    if (word_map_count(&copy->withdrawn) >= MAX_WITHDRAWN)
        word_map_free(&copy->withdrawn);
    word_map_obtain(&copy->withdrawn, pc + 1)->rule = rule;
    copy->is_outdated = true;
}

static void note_caught_up(void *context, uint32_t change __attribute__((unused)))
{
    struct rule_copy *copy = context;

    if (!copy->is_outdated)
        return;
    copy->is_outdated = false;
    refill(copy);
    __atomic_store_n(&copy->buffer->edition, ++copy->edition, __ATOMIC_RELEASE);
}

void rule_copy_begin(struct rule_copy *copy, struct buffer *buffer, struct address_space *space)
{
    copy->buffer = buffer;
    copy->space = space;
    copy->mask = BUFFER_FIRST_RULE_MASK;
    copy->count = 0;
    refill(copy);
    buffer->edition = copy->edition;
    space->subscribers[SUBSCRIBER_GATE] =
        (struct rule_subscriber){copy, note_learnt, note_forgotten, note_caught_up};
}

void rule_copy_settle(struct rule_copy *copy, uint64_t pc)
{
    copy->space->next_search_ns = 0;

    union unwind_rule rule = address_space_rule(copy->space, pc);
    if (!rule.frame && !word_map_find(&copy->space->rules, pc + 1)) {
        note_learnt(copy, pc, rule);
        copy->is_outdated = true;
    }
}

bool rule_copy_has_misled(const struct rule_copy *copy, uint64_t pc, union unwind_rule rule)
{
    const struct learnt_rule *old = word_map_find(&copy->withdrawn, pc + 1);

    rule.frame = old ? old->rule.frame : 0;
    return old && old->rule.bits != rule.bits;
}

void rule_copy_end(struct rule_copy *copy)
{
    copy->space->subscribers[SUBSCRIBER_GATE] = (struct rule_subscriber){0};
    word_map_free(&copy->withdrawn);
}
