/*
 * Keeps the roster in step with the processes' forks, execs and exits. The source reports those in
 * order with the calls, whether or not the processes are ptraced.
 */
#pragma once

#include "capture/discovery.h"
#include "capture/probing.h"
#include "capture/roster.h"

/* The caller sets the first four members, and zeroes the rest. */
struct lifecycle {
    struct recording *recording;
    struct roster *roster;
    struct probing *probing;
    struct discovery *discovery;
    number_list exiting; /* the pids that wait in _exit to be paused */
    bool has_run_out;    /* memtrace's memory is spent, and every process has been let go */
    bool is_behind;      /* the last drain has left records in a buffer */
    bool has_doubts;     /* frames of generated code wait for the next drain to get their names */
    bool has_failed;     /* the launched command could not be probed */
    struct error failure;
};

struct source_host lifecycle_host(struct lifecycle *lifecycle);
/*
 * Has the source deliver what has happened so far. With `is_patient`, that includes the events that
 * are still being written. Any process may end meanwhile, so callers must look theirs up again.
 */
void lifecycle_drain(struct lifecycle *lifecycle, bool is_patient);

/* Adds a pid that the source watches. If an earlier process had that pid, it is ended. */
struct process *lifecycle_add(struct lifecycle *lifecycle, uint32_t pid, uint32_t parent_pid);
/* Lists a watched process, and attaches the source to it. */
bool lifecycle_trace(struct lifecycle *lifecycle, struct process *process,
                     const struct process_origin *origin, struct error *error);
/* Stops tracing a process that runs on. */
void lifecycle_let_go(struct lifecycle *lifecycle, uint32_t pid);
/* Ends the processes whose exits the source has lost, if it has lost any. */
void lifecycle_find_lost_exits(struct lifecycle *lifecycle);
void lifecycle_free(struct lifecycle *lifecycle);
