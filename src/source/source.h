/*
 * source/ has the mechanisms by which memtrace sees a process's calls, one in each folder below it.
 * capture/ calls a source through this header, and a source calls back through host.h.
 *
 * A source attaches to a process, hears of its modules, delivers its events in the order in which
 * they happened, counts its own losses and cost, and detaches. Its state is private. The tracing
 * thread makes every call, unless a comment says otherwise.
 */
#pragma once

#include "base/error.h"
#include "control/holds.h"
#include "control/pause_guard.h"
#include "control/supervisor.h"
#include "source/attachment.h"
#include "source/host.h"

/*
 * The calls in which a thread is held until its event is applied. The first two imply
 * AWAIT_ANNOTATIONS.
 */
enum {
    AWAIT_ALLOCATIONS = 1,
    AWAIT_RELEASES = 2,
    AWAIT_ANNOTATIONS = 4,
};

/* The same as a bit for each enum wire_type. */
uint32_t source_awaited_types(unsigned calls);

struct source_options {
    struct stack_store *stacks; /* which gives the ids of the events' stacks */
    uint32_t buffer_bytes;      /* a power of two */
    bool follow;                /* the children of a watched process are watched too */
    bool launches;              /* a thread can be held when the buffer fills */
    bool expects_crowds;        /* hundreds of processes may be attached at once */
    unsigned awaited_calls;
    uint64_t sample_interval; /* 0 for none */
    uint64_t seed;
};

struct source_figures {
    uint32_t lost_lifecycle_events; /* forks, execs and exits */
    double call_cost_ns;            /* the least that a call costs where there is no gate */
};

struct source {
    const struct source_operations *operations;
    /* It becomes readable, edge-triggered, when there is a reason to deliver soon. It may be -1. */
    int descriptor;
    struct holds *holds;
};

struct source_operations {
    /* The forks, execs and exit of a watched pid reach the host. Its exit ends the watch. */
    bool (*watch)(struct source *source, uint32_t pid);
    void (*unwatch)(struct source *source, uint32_t pid);
    bool (*is_watching)(struct source *source, uint32_t pid);
    /* Names the thread whose own exit is to be reported. At first that is the leader. */
    void (*watch_anchor)(struct source *source, uint32_t pid, uint32_t tid);
    /*
     * Notes when this one process is sent a signal. Any thread may ask for that time, which is on
     * the monotonic clock, or 0.
     */
    void (*watch_signals)(struct source *source, uint32_t pid);
    uint64_t (*signalled_ns)(struct source *source, int signal);
    /* Hears of each tracee stop before it is served. NULL if the source has no use for them. */
    void (*note_stop)(struct source *source, const struct tracee_stop *stop);

    struct attachment *(*attach)(struct source *source, const struct attach_request *request,
                                 struct error *error);
    /* Undoes what an attachment's `lend` has done for this child of vfork, if anything. */
    void (*end_loan)(struct source *source, uint32_t borrower_pid);
    /* Whether the source needs the object to stay open, although no process may have it mapped. */
    bool (*keeps_object)(struct source *source, const struct object *object);
    /* Takes an object that is about to be closed out of every attachment. */
    void (*forget_object)(struct source *source, const struct object *object);

    /* The place after everything that has happened so far. */
    uint64_t (*mark)(struct source *source);
    /*
     * Gives the host a few events from before `mark`, and returns whether to call it again. Unless
     * `is_patient`, it gives up at an event that is still being written.
     */
    bool (*deliver)(struct source *source, uint64_t mark, bool is_patient);
    bool (*has_delivered)(struct source *source, uint64_t mark);
    /* Before waiting for the descriptor. Returns false if there is too much to deliver for that. */
    bool (*begin_sleep)(struct source *source);
    void (*end_sleep)(struct source *source);

    struct pause_guard *(*open_pause_guard)(struct source *source, struct error *error);
    /* As a guard's, for a process whose attachment can be narrowed. */
    bool (*survey)(struct source *source, uint32_t pid, thread_survey *threads);
    struct source_figures (*figures)(struct source *source);
    /*
     * Looks for what it has no other way to hear of, and gives up what has not been in use for a
     * while, or at once if the run `is_finished`. It is called several times a second.
     */
    void (*tidy)(struct source *source, bool is_finished);
    /* Detaching can go on in the background. Any thread may wait for its end. */
    void (*wait_until_detached)(struct source *source);
    void (*close)(struct source *source);
};

/* Each source has one function of this type. It copies the options and the host. */
typedef struct source *source_opener(const struct source_options *options,
                                     const struct source_host *host, struct error *error);
