/*
 * The frames and stacks of one run, each stored once. A frame is an object and an address in it, so
 * it means the same in every process and outlives its mapping. A zeroed store is empty.
 */
#pragma once

#include "arch/unwind.h"
#include "base/interner.h"
#include "model/event.h"
#include "object/probe_plan.h"

enum {
    STACK_STORE_FRAME_LIMIT = 1 << 22,
    STACK_STORE_BYTE_LIMIT = 1 << 30,
};

struct frame {
    const struct object *object; /* NULL in code that no file holds */
    uint64_t address;
    union unwind_rule rule; /* carries the frame's id, which counts from 1 */
    enum frame_role role;
};

typedef VECTOR(struct frame) frame_list;

/* Frame ids, innermost first. They never move or change, so any thread may read them. */
struct raw_stack {
    const uint32_t *frames;
    uint32_t depth;
    bool complete;
};

struct stack_store {
    struct interner frame_keys;
    frame_list frames;
    struct interner stacks;
    size_t aside; /* of the memory budget, for naming them */
    bool reached_frame_limit;
    bool reached_stack_limit;
    bool has_gate_frames;
};

/* Past the limit, the rule cuts the stack. */
union unwind_rule stack_store_frame(struct stack_store *store, struct object *object,
                                    uint64_t address);
/* `frames` ends in 0 if the stack is cut. */
struct stack_id stack_store_add(struct stack_store *store, const uint32_t *frames, size_t count);
struct raw_stack stack_store_get(const struct stack_store *store, struct stack_id id);
void stack_store_free(struct stack_store *store);

static inline bool stack_store_is_signal_frame(const struct stack_store *store, uint32_t frame)
{
    return frame && store->frames.items[frame - 1].rule.kind == UNWIND_SIGNAL;
}

static inline enum frame_role stack_store_role(const struct stack_store *store, uint32_t frame)
{
    return frame ? store->frames.items[frame - 1].role : FRAME_UNKNOWN;
}
