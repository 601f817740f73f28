/*
 * The frames and stacks of one run, each stored once. A frame is an address within an owner, so it
 * keeps its meaning after its process has unmapped the code or has ended. A zeroed store is empty.
 */
#pragma once

#include "arch/unwind.h"
#include "base/interner.h"
#include "model/event.h"
#include "model/frame_kind.h"
#include "object/probe_plan.h"
#include "object/python_build.h"

enum {
    STACK_MAX_FRAMES = 768, /* in one stack */
    STACK_STORE_FRAME_LIMIT = 1 << 22,
    STACK_STORE_BYTE_LIMIT = 1 << 30,
};

/* The name that a process itself gives a frame. What is unknown is NULL or 0. */
struct frame_name {
    const char *function;
    const char *file;
    uint64_t line;
};

/* A native frame is an address in an object. Python's has only a name. */
struct frame {
    enum frame_kind kind : 8;
    enum frame_role role : 8;
    enum python_role python_role : 8;
    union heap_call call;          /* see heap_calls.h */
    uint32_t successor;            /* see stack_store_retire_frame; 0 for most */
    const struct object *object;   /* NULL unless the frame is native */
    const struct frame_name *name; /* may be NULL at first. Once set, it stays as it is. */
    uint64_t address;
    union unwind_rule rule; /* carries the frame's id, which counts from 1 */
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
    VECTOR(union heap_call) calls; /* by the id of a stack; see heap_calls.h */
    struct interner names;         /* of the frames, and the strings in those */
    size_t aside;                  /* how much of the memory budget is set aside for naming them */
    bool reached_frame_limit;
    bool reached_stack_limit;
    bool has_gate_frames;
    bool has_retired_frames;
};

/* Finds or adds a frame, and returns its rule. Past the limit, the rule cuts the stack. */
union unwind_rule stack_store_native_frame(struct stack_store *store, struct object *object,
                                           uint64_t address);
/* The same, but it always adds one: generated_code.h knows which frame an address has. */
union unwind_rule stack_store_generated_frame(struct stack_store *store, uint64_t address,
                                              const struct frame_name *name);
/* From now on, stacks get a frame without a name in place of this generated one. Returns its id. */
uint32_t stack_store_retire_frame(struct stack_store *store, uint32_t frame);
/* A copy that lasts as long as the store. Equal names are the same pointer. */
const struct frame_name *stack_store_keep_name(struct stack_store *store, struct frame_name name);
/* Finds or adds the frame that is known by this name alone. Returns its id, or 0 past the limit. */
uint32_t stack_store_python_frame(struct stack_store *store, struct frame_name name);
/* Finds or adds a stack. `frames` ends in 0 if the stack is cut. */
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

static inline enum python_role stack_store_python_role(const struct stack_store *store,
                                                       uint32_t frame)
{
    return frame ? store->frames.items[frame - 1].python_role : PYTHON_ELSEWHERE;
}
