/* Pauses one process, has the sink read its memory, and notes in its facts how that went. */
#pragma once

#include "capture/lifecycle.h"

/*
 * One process's scan, through all its tries. The caller sets the first two members, and zeroes the
 * rest.
 */
struct scan_attempt {
    struct pause_request request;
    enum scan_occasion occasion;
    int tries;
    int escapes;          /* the tries that failed because a thread ran meanwhile */
    uint64_t paused_ns;   /* in all */
    bool was_interrupted; /* by the user */
};

/* Makes one try, and returns whether to make another in a moment. The process may end meanwhile. */
bool scan_attempt_try(struct scan_attempt *attempt, struct lifecycle *lifecycle,
                      struct process *process);
