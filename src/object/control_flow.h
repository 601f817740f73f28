/* Follows an object's machine code from a function's entry. */
#pragma once

#include "arch/exit_points.h"
#include "arch/instruction_flow.h"
#include "object/elf_file.h"
#include "object/frame_table.h"
#include "object/object.h"

/* Where a function that only jumps on, also through the PLT, really begins. */
uint64_t control_flow_skip_thunks(const struct object *object, uint64_t address);

/* Its name is NULL unless the branch goes through one of the loader's slots. */
struct slot_function control_flow_linked_callee(const struct object *object,
                                                struct code_reader *reader,
                                                const struct instruction_flow *branch);

/* A jump to a function that the loader chooses, which may be another file's. */
struct onward_jump {
    uint64_t address; /* 0 if it is conditional */
    const char *symbol;
};

/* The ways out of a function, following tail jumps within its object. */
struct exits {
    address_list returns; /* return instructions */
    address_list copies;  /* jumps to memset and its kin, which return their first argument */
    VECTOR(struct onward_jump) onward;
    span_list distant_calls; /* the calls in other functions that it jumps to */
    bool is_incomplete;      /* it may end elsewhere than in the first two lists */
    struct flow_graph graph;
};

struct exits control_flow_find_exits(struct object *object, struct outermost_signs signs,
                                     struct span function);
/* The same, but it does not go on from any of `stops`. */
struct exits control_flow_find_exits_before(struct object *object, struct outermost_signs signs,
                                            struct span function, const address_list *stops);
void exits_free(struct exits *exits);

/* Whether some path to a return has no call, and stays inside the function. */
bool control_flow_can_return_without_call(const struct object *object, struct span function);

/*
 * Where to see each call of an empty function, without touching its first instruction. That is its
 * second instruction, or the calls and jumps that lead to it. A probe on a call would upset a
 * shadow stack, but a function that may run with one has a landing pad as its first instruction.
 */
address_list control_flow_find_passes(const struct object *object, uint64_t function,
                                      bool prefers_calls);
