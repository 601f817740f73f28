/* A source's tie to one process. It lasts until the process ends, calls exec or is let go. */
#pragma once

#include "base/error.h"
#include "stack/address_space.h"
#include "wire/python.h"

/* What the host decides about a process. It may change at any time. */
struct attachment_settings {
    bool is_recording; /* until then, calls are passed over: some module may not be covered yet */
    bool can_hold;     /* memtrace is its tracer */
    bool has_glibc;    /* which offers one more signal to hold a thread with */
    bool is_spliced;   /* a gate that it carries then reports only frees */
    bool may_move;     /* to the gate, so the host wants to hear soon if the cost rises */
    /* Where the gate that records the process starts, and where it counts its records, or 0. */
    uint64_t gate;
    uint64_t gate_counter;
    struct python_layout python;
};

struct attach_request {
    uint32_t pid;
    uint32_t anchor;             /* a running thread */
    void *process;               /* the host's own record, which it gets back with each event */
    struct address_space *space; /* the source subscribes to its rules */
    struct attachment_settings settings;
    uint64_t seed;      /* for sampling; never 0 */
    bool waits_at_exit; /* it is not ptraced, and is to wait a moment in _exit for a scan */
};

struct attachment_status {
    uint32_t drops;      /* events that were lost, also after those that have been delivered */
    uint64_t cost_ns;    /* to the process so far, as estimated */
    bool follows_loader; /* the host will hear when the libraries change */
    bool is_waiting_at_exit;
    bool has_return_probes; /* of another tracer, as far as that matters for a move to the gate */
    const char *caveat;     /* a note for the user on what may be inexact, or NULL */
};

struct attachment {
    const struct attachment_operations *operations;
};

enum anchor_change {
    ANCHOR_KEPT, /* there is no other thread */
    ANCHOR_MOVED,
    ANCHOR_LOST, /* there is another thread, but no further call will be seen */
};

struct attachment_operations {
    void (*configure)(struct attachment *attachment, struct attachment_settings settings);
    /*
     * Begins to see the calls in a module whose object has a probe plan. `groups` is a set of enum
     * probe_group, none of which the object has in this attachment yet.
     */
    bool (*add_module)(struct attachment *attachment, const struct module *module, unsigned groups,
                       struct error *error);
    /* Undoes the add_module that was given just these groups. */
    void (*drop_groups)(struct attachment *attachment, const struct object *object,
                        unsigned groups);
    /* Keeps only GROUP_OTHERS of each object, since a gate has taken the rest over. */
    void (*narrow)(struct attachment *attachment);
    /*
     * For a child of vfork, whose calls belong to this process. `is_waiting` says that the child
     * has yet to run. Returns whether all of its calls will be seen.
     */
    bool (*lend)(struct attachment *attachment, uint32_t borrower_pid, bool is_waiting);
    /* The anchor is exiting, or has exited. Chooses another thread, and stores that in `anchor`. */
    enum anchor_change (*change_anchor)(struct attachment *attachment, uint32_t *anchor);
    struct attachment_status (*status)(const struct attachment *attachment);
    /*
     * Begins to send samples of its page faults, and returns a lasting note on what is missing, or
     * NULL. It is called once at most, and is NULL in a source that cannot see them.
     */
    const char *(*sample_touches)(struct attachment *attachment);
    /* Ends the wait in _exit. */
    void (*allow_exit)(struct attachment *attachment);
    /* No call is recorded from this moment on. Earlier ones are still delivered. */
    void (*silence)(struct attachment *attachment);
    /* Frees the attachment. The host hears no more of the process's calls. */
    void (*detach)(struct attachment *attachment);
};
