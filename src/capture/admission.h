/* Takes in the processes that the user names, that a selection finds, or that the daemon offers. */
#pragma once

#include "capture/lifecycle.h"

enum {
    ATTACH_SLICE_MS = 20 /* that one step may spend on attaching */
};

/* The caller sets `lifecycle`, and zeroes the rest. */
struct admission {
    struct lifecycle *lifecycle;
    number_list offered;
    uint64_t settled_ns; /* when those that are attached so far will have settled, or 0 */
    uint64_t
        first_offers_settled_ns; /* the same, as it was when no offer was left for the first time */
};

/* Has the source report the pid's forks, execs and exit. */
struct process *admission_watch(struct admission *admission, uint32_t pid, struct error *error);
bool admission_attach(struct admission *admission, uint32_t pid, struct error *error);
/* The same for a process that the user has not named. One that fails is listed as skipped. */
void admission_take(struct admission *admission, uint32_t pid);
/* Spends a short while on the offers, and returns whether some are left. */
bool admission_step(struct admission *admission);
/* Whether the processes that were there at the start are attached, and have settled. */
bool admission_is_ready(const struct admission *admission);
void admission_free(struct admission *admission);
