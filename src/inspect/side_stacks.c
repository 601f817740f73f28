#include "inspect/side_stacks.h"

enum {
    TOP_UNIT = 64, /* a fiber's outermost frame lies less than this below its top */
};

struct side_stack {
    uint64_t key;
    struct span span;
};

static bool put(side_stack_map *map, uint64_t key, struct span span)
{
    struct side_stack *known =
        word_map_count(map) < MAX_SIDE_STACKS ? word_map_obtain(map, key) : word_map_find(map, key);

    if (known)
        known->span = span;
    return known != NULL;
}

static struct span get(const side_stack_map *map, uint64_t key)
{
    const struct side_stack *known = word_map_find(map, key);

    return known ? known->span : (struct span){0};
}

static uint64_t key_of_top(uint64_t top)
{
    return top / TOP_UNIT + 1;
}

bool side_stacks_add_fiber(struct side_stacks *stacks, struct span span)
{
    return put(&stacks->fibers, key_of_top(span.end), span);
}

bool side_stacks_set_for_signals(struct side_stacks *stacks, uint32_t tid, struct span span)
{
    return put(&stacks->signals, tid, span);
}

void side_stacks_end_thread(struct side_stacks *stacks, uint32_t tid)
{
    struct side_stack *known = word_map_find(&stacks->signals, tid);

    if (known)
        word_map_remove(&stacks->signals, known);
}

struct side_stacks side_stacks_fork(const struct side_stacks *parent, uint32_t parent_tid,
                                    uint32_t tid)
{
    struct side_stacks child = {.fibers = word_map_copy(&parent->fibers)};
    struct span for_signals = side_stacks_for_signals(parent, parent_tid);

    if (for_signals.end)
        put(&child.signals, tid, for_signals);
    return child;
}

void side_stacks_free(struct side_stacks *stacks)
{
    word_map_free(&stacks->fibers);
    word_map_free(&stacks->signals);
}

struct span side_stacks_fiber_at(const struct side_stacks *stacks, uint64_t sp)
{
    for (uint64_t key = key_of_top(sp); key <= key_of_top(sp) + 1; key++) {
        struct span span = get(&stacks->fibers, key);

        if (span.end - sp < TOP_UNIT)
            return span;
    }
    return (struct span){0};
}

struct span side_stacks_for_signals(const struct side_stacks *stacks, uint32_t tid)
{
    return get(&stacks->signals, tid);
}
