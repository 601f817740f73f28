/*
 * Where to see a function's result. A return instruction always will do, but the kernel may have to
 * single-step it, which in a virtual machine can cost ten times as much as a branch that it
 * emulates. Most functions have their result in some register by their last branch, so a port may
 * move the probe back to the branches that lead to the return.
 */
#pragma once

#include <stdbool.h>

#include "arch/machine_code.h"

/* From one instruction to one that can run next. `from` is 0 for the function's entry. */
struct flow_step {
    uint64_t from;
    uint64_t to;
};

/* The ways through a function. */
struct flow_graph {
    VECTOR(struct flow_step) steps;
    bool has_unknown_steps; /* as there are with a jump table */
};

struct exit_point {
    uint64_t address;
    bool reenters; /* it is no exit, but leads back to the function's entry */
    /* Only the port knows what these mean; see arch/probe_fields.h. */
    unsigned result;    /* the register that has it */
    unsigned condition; /* under which a branch leads out of the call, or 0 if it always does */
    unsigned pushed_words;
    bool has_frame; /* the return address is found from the frame pointer instead */
};

typedef VECTOR(struct exit_point) exit_point_list;

/*
 * Adds points so that each way to the return at `address` passes one of them. That takes at most
 * `most` points, or else the return itself.
 */
void exit_points_cover(struct machine_code code, const struct flow_graph *graph, uint64_t address,
                       size_t most, exit_point_list *points);

/* Adds a point at a jump to a function that returns its first argument, as memset does. */
void exit_points_add_copy(uint64_t address, exit_point_list *points);

/* Adds a point at each jump that leads back to `entry`. */
void exit_points_find_reentries(struct machine_code code, const struct flow_graph *graph,
                                uint64_t entry, exit_point_list *points);
