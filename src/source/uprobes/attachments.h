/*
 * The processes that have probes. Each has a slot in a table that BPF reads too, and the links that
 * keep its probes in place.
 */
#pragma once

#include "source/attachment.h"
#include "source/uprobes/link_closer.h"
#include "source/uprobes/rule_table.h"
#include "source/uprobes/sharing.h"

struct probed_groups {
    struct object *object;
    unsigned groups;
};

struct probed_process {
    struct attachment attachment;
    struct attachments *all;
    void *host_process;
    struct address_space *space;
    volatile struct wire_process *shared;
    uint32_t slot;
    uint32_t pid;
    uint32_t anchor;                      /* the thread that its links are tied to */
    VECTOR(struct probed_groups) objects; /* an entry for each add_module */
    link_list links;
    bool samples_touches;
    link_list touch_events;
    uint32_t sets; /* see sharing.h */
    const char *caveat;
    uint64_t gate_counter;       /* as BPF has been told */
    struct python_layout python; /* as BPF has been told it */
    word_set remapping_threads;  /* see translation_settle_remap */
    struct rule_table rules;
    library_list libraries; /* the part of the loader's list that records.c has received */
};

struct attachments {
    struct programs *programs;
    struct link_closer *closer;
    struct sharing sharing;
    VECTOR(struct loan) loans;
    uint32_t last_ticket;
    struct probed_process *slots[WIRE_MAX_PROCESSES];
};

/* The struct must be zeroed. */
void attachments_begin(struct attachments *all, struct programs *programs);
struct attachment *attachments_add(struct attachments *all, const struct attach_request *request,
                                   struct error *error);
void attachments_end_loan(struct attachments *all, uint32_t borrower_pid);
void attachments_forget_object(struct attachments *all, const struct object *object);
/* Returns once the probes of the processes that were detached are gone. */
void attachments_wait(struct attachments *all);
/* Every process must have been detached. */
void attachments_free(struct attachments *all);
