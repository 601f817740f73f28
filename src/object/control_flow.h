/* Follows an object's machine code from a function's entry. */
#pragma once

#include "object/object.h"

typedef VECTOR(uint64_t) address_list;

/* Where a function that only jumps on, also through the PLT, really begins. */
uint64_t control_flow_skip_thunks(const struct object *object, uint64_t address);

/* The ways out of some functions, following tail jumps within their object. */
struct exits {
    address_list returns;    /* `ret` instructions */
    address_list tail_calls; /* jumps to another file's C functions, as in `return memset(...)` */
};

void control_flow_find_exits(struct object *object, struct address_range function,
                             struct exits *exits);
