/*
 * Where to probe a function's start. Any instruction of the prologue will do, if decoding proves
 * that it sees the same calls with the same arguments. Two things make one better than another:
 *
 * - Debuggers and other tracers put their own breakpoints on the first instruction. gdb never stops
 *   at an address that has a uprobe, and skips a byte of the instruction when it steps onto it.
 * - The kernel emulates a few instructions and single-steps all others, at four times the cost.
 */
#pragma once

#include "object/object.h"

enum {
    PROBE_SITE_MAX_POINTS = 3
};

struct probe_point {
    uint64_t address;
    unsigned pushed_words;
    /* For each register that a stack walk starts from: which pushed word, from 1, has it, or 0 */
    unsigned bp_word;
    unsigned bx_word;
    bool is_late; /* it follows a system call */
};

struct probe_site {
    /* In */
    struct address_range function;
    unsigned argument_mask;   /* the arguments that must be intact */
    bool needs_all_preserved; /* registers, and not only those that a stack walk starts from */
    bool may_be_late;         /* as a last resort */
    bool skips_null;          /* calls whose first argument is NULL need not be seen */
    /* Out: at least one, the best first */
    struct probe_point points[PROBE_SITE_MAX_POINTS];
    size_t point_count;
};

void probe_sites_choose(const struct object *object, struct probe_site *sites, size_t count);

bool probe_site_is_emulated(const struct object *object, uint64_t address);

/* Whether the instruction that ends at `return_address` is a direct call to `target`. */
bool probe_site_is_direct_call(const struct object *object, uint64_t return_address,
                               uint64_t target);
