/*
 * The occasions on which a process is scanned: when asked, as it exits, and before it calls exec.
 */
#pragma once

#include "capture/scan_attempt.h"

/* The caller sets `lifecycle`, and zeroes the rest. */
struct scanning {
    struct lifecycle *lifecycle;
    bool was_interrupted; /* the user has ended a pause, so no further round begins one */
};

/* Scans that were asked for together, one process after another. */
struct scan_round {
    bool is_final;
    unsigned known_interruptions;
    struct pause_guard *guard; /* opened on demand, and closed by the caller */
};

/* Whether it has a heap, and its last scan is still to come. */
bool scanning_applies_to(const struct process *process);
/*
 * Makes the next try of an attempt that has started zeroed. Returns whether to try again in a
 * moment.
 */
bool scanning_in_round(struct scanning *scanning, uint32_t pid, struct scan_round *round,
                       struct scan_attempt *attempt);
/* For a process whose threads are all on their way out. */
void scanning_at_exit(struct scanning *scanning, struct process *process);
/* For a process whose thread is held as it calls exec. */
void scanning_before_exec(struct scanning *scanning, struct process *process);
/* For the attached processes that wait in _exit. */
void scanning_serve_exiting(struct scanning *scanning);
