/*
 * Loads the probes, attaches them to processes, and turns what they send into plain events.
 *
 * One thread makes the calls from capture_launch or capture_attach up to capture_stop. A launched
 * command is ptraced until that thread ends.
 */
#pragma once

#include "control/launch.h"
#include "inspect/inspection.h"
#include "model/event.h"
#include "model/process_facts.h"
#include "stack/stack_store.h"

struct capture;

/* The calls at which the sink may call capture_halt. Any of these includes annotations. */
enum {
    AWAIT_ALLOCATIONS = 1,
    AWAIT_RELEASES = 2,
    AWAIT_ANNOTATIONS = 4,
};

/* Processes of now and later: all, or those that have one of the names and are in the cgroup. */
struct selection {
    string_list comms;
    char *cgroup; /* its folder, or NULL */
};

struct capture_options {
    uint32_t ring_size;                    /* a power of two */
    const struct custom_allocator *custom; /* may be NULL */
    bool follow;
    bool launches;
    bool scans;               /* each process is to be scanned, when it or the trace ends */
    bool seizes_at_exit;      /* so that one that was not launched is scanned as it exits, too */
    bool trusts_libc;         /* even a new one: this run is its trial */
    bool keep_ptrace;         /* beyond a launched command's start */
    uint64_t sample_interval; /* 0 for none */
    uint64_t seed;
    double max_overhead;                /* in percent of a core, or 0 */
    uint64_t max_pause_ns;              /* 0 for none */
    struct interruptions interruptions; /* which end a pause */
    unsigned awaited_calls;             /* which take ptrace */
    const struct selection *selection;  /* may be NULL */
    bool takes_offers; /* processes come and go while it runs; a selection needs it */
};

struct capture_sink {
    void *context;
    /*
     * Returns what is to receive the process's events. `parent` is set for a fork. The facts are
     * updated in place, and last until capture_forget.
     */
    void *(*add_process)(void *context, const struct process_facts *facts, void *parent);
    /* It has had its last event. */
    void (*end_process)(void *context, void *process);
    void (*apply)(void *process, const struct event *event);
    void (*prefetch)(void *process, uint64_t address);
    struct heap_state (*heap_state)(void *process);
    /* The process is paused, and all its events have been applied. */
    void (*read_memory)(void *context, void *process, struct inspection *inspection);
    /* Follows before any further event. Unless it `is_whole`, what was read is worthless. */
    void (*conclude_scan)(void *context, void *process, bool is_whole, uint64_t pause_ns);
    /* The exec has succeeded, so the scan that came before it is the last. */
    void (*confirm_scan)(void *context, void *process);
    /* Every probe is live. A launched command waits until this returns. */
    void (*ready)(void *context);
    /* What the user should know now. It comes after `ready`. */
    void (*notice)(void *context, const char *text);
};

struct capture *capture_create(const struct capture_options *options,
                               const struct capture_sink *sink, struct error *error);
void capture_destroy(struct capture *capture);

bool capture_launch(struct capture *capture, struct launch *launch, struct error *error);
bool capture_attach(struct capture *capture, uint32_t pid, struct error *error);

/* Attaches in one of the next steps. A process that cannot be traced is listed as skipped. */
void capture_offer(struct capture *capture, uint32_t pid);
const skipped_list *capture_skipped(const struct capture *capture);

/* Frees the facts of a process that has ended. */
void capture_forget(struct capture *capture, const struct process_facts *facts);

/* An object that no process uses, or whose root folder none does. */
struct idle_object {
    struct object *object;
    address_list addresses; /* whose names must be saved before it is released */
    uint64_t used_ns;
};

typedef VECTOR(struct idle_object) idle_objects;

idle_objects capture_find_idle_objects(struct capture *capture);
/* Those that have stayed idle since. No other thread may be using any object. */
void capture_release_objects(struct capture *capture, const idle_objects *idle);

/* Waits a short while for work and does it. Fails if a launched command cannot be probed. */
bool capture_step(struct capture *capture, struct error *error);
/* Delivers everything that has happened so far. */
void capture_catch_up(struct capture *capture);
/* Pauses each process for the sink to scan. After a final scan a process sends no more events. */
void capture_scan(struct capture *capture, bool is_final);
/*
 * For an event that `is_held`: keeps its thread in that call. Once that has happened the capture is
 * to be stopped, which leaves the process stopped too.
 */
void capture_halt(struct capture *capture, uint32_t tid);
bool capture_has_halted(const struct capture *capture);

/* Whether memtrace's memory budget is spent, so that every process has been let go. */
bool capture_has_run_out(const struct capture *capture);

size_t capture_process_count(const struct capture *capture);
/* Ends recording, delivers what is left, and begins to remove the probes. */
void capture_stop(struct capture *capture);

uint64_t capture_elapsed_ns(const struct capture *capture);
const struct stack_store *capture_stacks(const struct capture *capture);
/* Adds a note for each limit that the run as a whole has reached. */
void capture_describe_limits(const struct capture *capture, string_list *notes);

/* Any thread may make these calls. */
void capture_wake(struct capture *capture);
void capture_wait_unprobed(struct capture *capture);
/* When the launched command was last sent `signal`, on the monotonic clock, or 0. */
uint64_t capture_command_signalled_ns(const struct capture *capture, int signal);
