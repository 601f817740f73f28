/*
 * Keeps the probe sets of a run: makes one when it is first joined, and retires those that are
 * left.
 */
#pragma once

#include "source/uprobes/probe_set.h"

struct shared_object {
    const struct object *object;
    struct probe_set *set; /* a set without an object is retired, and is being taken down */
    uint32_t members;
    uint64_t left_ns; /* when the latest member left */
};

struct sharing {
    struct programs *programs;
    int tracefs; /* or -1, and then nothing is shared */
    uint32_t failures;
    struct shared_object objects[WIRE_MAX_SETS];
};

/* What a set must know of a process, and what joining one adds to. */
struct set_member {
    uint32_t pid;
    uint32_t tid; /* a running thread */
    uint32_t ticket;
    uint32_t *sets; /* a bit for each set that it has joined */
    link_list *links;
};

/*
 * The struct must be zeroed. Nothing is shared until sharing_enable, and even then only with
 * tracefs.
 */
void sharing_begin(struct sharing *sharing, struct programs *programs);
void sharing_enable(struct sharing *sharing);
bool sharing_is_enabled(const struct sharing *sharing);
bool sharing_has_object(const struct sharing *sharing, const struct object *object);
/* Returns whether the process has joined. If not, it needs links of its own. */
bool sharing_join(struct sharing *sharing, const struct set_member *member, struct object *object);
void sharing_leave(struct sharing *sharing, uint32_t pid, uint32_t sets);
/* Retires the sets that have had no member for a while, or at once if the run `is_finished`. */
void sharing_tidy(struct sharing *sharing, bool is_finished);
/* Returns once the retired sets are down. */
void sharing_wait(struct sharing *sharing);
void sharing_free(struct sharing *sharing);
