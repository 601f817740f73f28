/* Which functions of an object a spliced gate diverts, and where that can be done in each. */
#pragma once

#include "arch/diversion.h"
#include "object/object.h"

struct divertible {
    const char *name;
    struct span code; /* empty if its length is unknown */
    struct stub_call call;
    prologue_points points;
    bool may_be_wide; /* see DIVERT_WIDELY */
    bool is_obsolete; /* a library's valloc or pvalloc, which few programs call */
    bool is_optional;
};

typedef VECTOR(struct divertible) divertible_list;

struct diversion_plan {
    divertible_list functions;       /* those that give up a block come first */
    divertible_list client_requests; /* of which all are diverted in a process, or none */
    span_list inner_calls;           /* the call instructions of the heap's functions, merged */
    const char *thrower;             /* a function of --allocator that may throw, or NULL */
    char *obstacle; /* why they cannot all be diverted, as a clause that can follow "since" */
};

/* Made on first use. */
const struct diversion_plan *diversion_plan_for(struct object *object);
void diversion_plan_destroy(struct diversion_plan *plan);
