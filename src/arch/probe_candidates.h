/* What a port finds for arch/probe_site.c: the instructions that could take a function's probe. */
#pragma once

#include "arch/probe_site.h"

enum {
    PROBE_MAX_CANDIDATES = 32
};

/* A candidate's merit is a sum of these. Each outweighs all that follow it together. */
enum probe_merit {
    MERIT_LATE = -8,
    MERIT_UNSHARED = 4, /* no debugger puts its breakpoint for the function here */
    MERIT_EMULATED = 2,
    MERIT_PAST_NULL = 1, /* free(NULL) never gets here */
};

/* In order of address. The first is the function's entry. */
struct probe_candidates {
    struct probe_candidate {
        struct probe_point point;
        int merit;
    } items[PROBE_MAX_CANDIDATES];
    size_t count;
};

/* It follows the straight line from the entry, and does not ask what else may lead there. */
struct probe_candidates probe_candidates_read(struct code_reader *reader,
                                              const struct probe_site *site);
