/* Takes in the descendants that a process already has when the user attaches to it. */
#pragma once

#include "capture/admission.h"

enum {
    OFFSPRING_LIMIT = 512
};

struct descendant {
    uint32_t pid;
    uint64_t start_time; /* which tells it from a later process with the same pid */
};

/* The caller sets `admission`, and zeroes the rest. */
struct offspring {
    struct admission *admission;
    VECTOR(struct descendant) waiting;
    size_t taken; /* how many of those have had their turn */
};

/* Lists them for the next steps, or else notes how many are left out, and why. */
void offspring_list(struct offspring *offspring, uint32_t pid);
/* Spends a short while on the list, and returns whether some are left. */
bool offspring_step(struct offspring *offspring);
void offspring_free(struct offspring *offspring);
