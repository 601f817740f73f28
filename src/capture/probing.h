/* Attaches the source to a process, and tells it of each module that the process has or loads. */
#pragma once

#include "capture/process.h"

/* The files and stacks that all processes of a run share. */
struct probing {
    struct probe_policy policy;
    struct object_store objects;
    struct stack_store stacks;
    string_list custom_found; /* the functions of --allocator that some file defines */
    uint32_t attach_count;
};

/* The struct must be zeroed. */
void probing_begin(struct probing *probing, const struct capture_options *options);
/*
 * For a listed process. `parent` is set for a fork. If this fails, the process stays listed, and a
 * note says why. `shortages` is what shortage_count gave before the process was listed.
 */
bool probing_attach(struct probing *probing, struct process *process, const struct process *parent,
                    unsigned shortages, struct error *error);
/* If a new library cannot be probed, the process is detached, and a note says why. */
bool probing_change_libraries(struct probing *probing, struct process *process,
                              const struct library_change *change, struct error *error);
/*
 * Does what the gate of a process still needs. Call it at a supervised thread's hold or exec,
 * and several times a second with a `stopped_tid` of 0. If it fails, the process is detached too.
 */
bool probing_review(struct probing *probing, struct process *process, uint32_t stopped_tid,
                    struct error *error);
/* The same, where it is known that something is to be done. */
bool probing_retry(struct probing *probing, struct process *process, uint32_t stopped_tid,
                   struct error *error);
void probing_describe_missing_functions(const struct probing *probing, string_list *notes);
void probing_describe_limits(const struct probing *probing, string_list *notes);
void probing_free(struct probing *probing);
