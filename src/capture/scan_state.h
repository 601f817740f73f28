/*
 * What a later scan must know of one process: its exits, execs, forks and stacks. It starts zeroed.
 */
#pragma once

#include "capture/sink.h"
#include "source/host.h"

enum {
    RECENTLY_ENDED_THREADS = 16
};

/* The scan that is made as a process calls exec. It counts only if the exec succeeds. */
struct exec_scan {
    bool is_awaited; /* the thread of `ending_call` is held for it */
    bool is_taken;
    uint64_t heap_changes; /* when it was taken */
    unsigned long_pauses;
    uint64_t not_before_ns;
};

struct scan_state {
    const char *obstacle; /* why no scan could be trusted, or NULL */
    bool is_done;    /* it has been scanned for the last time, and its events no longer count */
    bool is_exiting; /* it has called _exit, which is seen only after an attach, or by a gate */
    int exit_code;   /* that it gave there */
    struct milestone ending_call; /* its latest of exit or exec */
    struct exec_scan exec;
    struct milestone fork_call; /* its latest, until the child has taken it over */
    address_list fork_locals;   /* what the thread that forked it held then */
    struct side_stacks side_stacks;
    uint32_t ended_tids[RECENTLY_ENDED_THREADS]; /* the latest that have ended by themselves */
    unsigned ended_threads;
};

/* Adds a note to the facts if a limit is reached. */
void scan_state_note(struct scan_state *state, const struct milestone *milestone,
                     struct process_facts *facts);
void scan_state_note_thread_exit(struct scan_state *state, uint32_t tid);
/*
 * For a child that the parent's thread `parent_tid` has just forked. Sets `is_whole_fork` in its
 * facts.
 */
void scan_state_inherit(struct scan_state *child, struct process_facts *facts,
                        struct scan_state *parent, uint32_t parent_tid);
/* Adds to the threads of a pause what only the trace knows about them. */
void scan_state_complete_threads(const struct scan_state *state, enum scan_occasion occasion,
                                 thread_list *threads);
/* Frees what only a scan needs. How the process has ended stays known. */
void scan_state_free(struct scan_state *state);
