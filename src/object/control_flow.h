/* Follows an object's machine code from a function's entry. */
#pragma once

#include "object/object.h"

/* Where a function that only jumps on, also through the PLT, really begins. */
uint64_t control_flow_skip_thunks(const struct object *object, uint64_t address);

/* A jump to a function that the loader chooses, which may be another file's. */
struct onward_jump {
    uint64_t address; /* 0 if it is conditional */
    const char *symbol;
};

/* From one instruction to one that can run next. `from` is 0 for the function's entry. */
struct flow_step {
    uint64_t from;
    uint64_t to;
};

/* The ways out of a function, following tail jumps within its object. */
struct exits {
    address_list returns; /* `ret` instructions */
    address_list copies;  /* jumps to memset and its kin, which return their first argument */
    VECTOR(struct onward_jump) onward;
    address_ranges distant_calls; /* the calls in other functions that it jumps to */
    bool is_incomplete;           /* it may end elsewhere than in the first two lists */
    VECTOR(struct flow_step) steps;
    bool has_unknown_steps;
};

struct exits control_flow_find_exits(struct object *object, struct address_range function);
void exits_free(struct exits *exits);

/*
 * Where to see each call of an empty function, without touching its first instruction. That is its
 * `ret` if it has a second instruction, and else the calls and jumps that lead to it.
 */
address_list control_flow_find_passes(const struct object *object, uint64_t function);
