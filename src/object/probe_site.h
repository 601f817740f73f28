/*
 * Where to probe a function. The kernel emulates a few instructions and single-steps all others,
 * which costs four times as much. So a probe moves from the entry to the first emulated instruction
 * if decoding proves that it sees the same calls with the same arguments.
 */
#pragma once

#include "object/object.h"

struct probe_site {
    /* In */
    struct address_range function;
    unsigned argument_mask; /* the arguments that must be intact */
    bool needs_return;      /* a return probe needs the return address on top of the stack */
    bool skips_null;        /* calls whose first argument is NULL need not be seen */
    /* Out */
    uint64_t address;
    unsigned pushed_words;
};

void probe_sites_choose(const struct object *object, struct probe_site *sites, size_t count);

bool probe_site_is_emulated(const struct object *object, uint64_t address);

/* Whether the instruction that ends at `return_address` is a direct call to `target`. */
bool probe_site_is_direct_call(const struct object *object, uint64_t return_address,
                               uint64_t target);
