/*
 * The processes of a run: those that are watched now, the facts of all that were listed, and the
 * skipped.
 */
#pragma once

#include "capture/file_views.h"
#include "capture/process.h"

/* The caller sets `recording`, and zeroes the rest. */
struct roster {
    struct recording *recording;
    WORD_MAP(struct roster_entry) watched;
    VECTOR(struct process_facts *) facts;
    file_views views;
    skipped_list skipped;
    string_list unchosen;        /* the programs that --only and --skip have left out */
    uint64_t unlisted_processes; /* that came when `facts` was full */
    uint64_t unlisted_skips;     /* that came when `skipped` was full */
};

/* How a process came to be traced. */
struct process_origin {
    const char *comm;       /* in case the process is already gone; may be NULL */
    struct process *parent; /* set for a fork */
    uint32_t parent_tid;
    uint64_t time_ns;
};

struct process *roster_find(const struct roster *roster, uint32_t pid);
struct process *roster_find_by_thread(const struct roster *roster, uint32_t tid);
/* The process that has these facts, unless it has ended or is no longer traced. */
struct process *roster_find_traced(const struct roster *roster, const struct process_facts *facts);
/*
 * Iterates from `*cursor` = 0. For a loop that may add or remove a process, use roster_list_pids.
 */
struct process *roster_next(const struct roster *roster, size_t *cursor);
number_list roster_list_pids(const struct roster *roster);
size_t roster_count(const struct roster *roster);

/* Adds a process in the state PROCESS_WATCHED. Its pid must not be there yet. */
struct process *roster_add(struct roster *roster, uint32_t pid, uint32_t parent_pid);
/* Gives a watched process its facts, and introduces it to the sink. */
bool roster_list(struct roster *roster, struct process *process,
                 const struct process_origin *origin, struct error *error);
/* Frees a process that has been detached. Its facts stay until roster_forget. */
void roster_remove(struct roster *roster, struct process *process);
void roster_forget(struct roster *roster, const struct process_facts *facts);
/* Notes why a selected process is not traced. */
void roster_skip(struct roster *roster, uint32_t pid, const char *reason);

void roster_describe_limits(const struct roster *roster, string_list *notes);
void roster_free(struct roster *roster);
