/*
 * Where to see a function's result. The kernel single-steps a `ret`, which in a virtual machine can
 * cost ten times as much as a branch that it emulates. But most functions have their result in some
 * register by their last branch. So the probe moves back to the branches that lead to the `ret`.
 */
#pragma once

#include "object/control_flow.h"
#include "wire/probes.h"

struct exit_point {
    uint64_t address;
    enum wire_register result;
    unsigned condition; /* see union wire_cookie */
    unsigned pushed_words;
    bool has_frame; /* the return address is found from the frame pointer instead */
    bool reenters;  /* it leads back to the function's entry */
};

typedef VECTOR(struct exit_point) exit_point_list;

/* Adds at most `most` points, one of which is passed on each way to the `ret` at `address`. */
void exit_points_cover(const struct object *object, const struct exits *exits, uint64_t address,
                       size_t most, exit_point_list *points);

/* Adds a point at each jump that leads back to `entry`. */
void exit_points_find_reentries(const struct object *object, const struct exits *exits,
                                uint64_t entry, exit_point_list *points);
