/*
 * Where to probe a function's start. Any instruction of the prologue will do, if decoding proves
 * that it sees the same calls with the same arguments. Two things make one better than another:
 *
 * - Debuggers and other tracers put their own breakpoints on the first instruction. gdb never stops
 *   at an address that has a uprobe, and skips a byte of the instruction when it steps onto it.
 * - The kernel emulates a few instructions and single-steps all others, at four times the cost.
 */
#pragma once

#include <stdbool.h>

#include "arch/machine_code.h"
#include "base/span.h"

enum {
    PROBE_SITE_MAX_POINTS = 3
};

struct probe_point {
    uint64_t address;
    bool is_late;              /* it follows a system call */
    unsigned spoilt_arguments; /* a bit for each that is no longer in its place */
    /* Only the port knows what these mean; see arch/probe_fields.h. */
    unsigned pushed_words;
    unsigned saved_registers; /* where the caller's are, of those that a stack walk starts from */
};

struct probe_site {
    /* The caller sets these. */
    struct span function;
    unsigned argument_mask; /* a bit for each argument that must be intact */
    /*
     * All registers that a call preserves must be intact, not only those that a stack walk needs.
     */
    bool needs_all_preserved;
    bool may_be_late; /* as a last resort, the probe may follow the function's system call */
    bool skips_null;  /* calls whose first argument is NULL need not be seen */

    /* probe_sites_choose finds at least one point, and puts the best first. */
    struct probe_point points[PROBE_SITE_MAX_POINTS];
    size_t point_count;
};

void probe_sites_choose(struct machine_code code, struct probe_site *sites, size_t count);

/* Whether the kernel emulates the instruction under a probe, and need not single-step it. */
bool probe_site_is_emulated(struct machine_code code, uint64_t address);
