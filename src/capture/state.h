/* The inside of a capture, for the files that carry it out. */
#pragma once

#include "capture/capture.h"
#include "control/supervisor.h"
#include "proc/procfs.h"
#include "source/uprobes/link_closer.h"
#include "source/uprobes/probe_set.h"
#include "source/uprobes/ring.h"
#include "stack/unwinder.h"
#include "wire/sampling.h"

enum {
    MAX_RECORDED_PROCESSES = 1 << 16,
    RECENTLY_ENDED_THREADS = 16,
};

/* A watched pid. A command before its exec, and a vfork child, have no facts and no slot. */
struct process {
    uint32_t pid;
    uint32_t parent_pid;
    uint32_t anchor; /* the thread that its links and /proc look-ups go through */
    link_list links;
    bool is_borrower;    /* a vfork child, which runs in its parent's memory */
    uint32_t lender_pid; /* that parent, if the child's calls go unseen */

    struct process_facts *facts;
    void *receiver;
    struct address_space space; /* `space.shared` is NULL while it has no slot */
    VECTOR(struct object *) probed;
    uint32_t sets;          /* a bit for each shared object of which it is a member */
    uint32_t drops_passed;  /* those that lie before the record last handled */
    uint32_t drops_counted; /* can be more: the ledger's count runs ahead of the ring */
    bool loading;           /* the dynamic loader has yet to map its libraries */
    bool hold_was_blocked;
    bool checks_leaks;         /* it carries LeakSanitizer */
    bool is_released;          /* memtrace is not its tracer, although it is of the command */
    bool scanned;              /* for the last time */
    bool is_exiting;           /* it has called _exit, which is seen only after an attach */
    const char *scan_obstacle; /* why no scan could be trusted, or NULL */
    struct wire_milestone_call ending_call; /* its latest of exit or exec */
    bool awaits_exec_scan;
    bool has_exec_scan;
    uint64_t changes_at_exec_scan;
    unsigned long_exec_scans;
    uint64_t next_exec_scan_ns;
    struct wire_milestone_call fork_call; /* its latest, until the child has taken it over */
    address_list fork_locals;             /* what the thread that forked it held then */
    struct side_stacks side_stacks;
    uint32_t ended_tids[RECENTLY_ENDED_THREADS]; /* the latest that have ended by themselves */
    unsigned ended_threads;
    bool inherits_samples; /* forked by a process whose gate this run has woken */
    bool lost_gate;
    uint64_t window_start_ns; /* over which its overhead is taken */
    uint64_t window_cost_ns;

    /* While either is set, calls may be under way that no probe has seen begin. */
    uint64_t unsettled_until_ns;
    uint32_t unseen_borrowers;
};

struct known_process {
    uint64_t pid;
    struct process *process;
};

struct known_view {
    const struct file_view *view;
    uint64_t used_ns;
    bool is_foreign;
};

struct discovery {
    WORD_MAP(struct sighting) sightings;
    number_list offered;
    skipped_list skipped;
    uint64_t unlisted; /* skipped, with no room in the list */
    uint64_t next_turn_ns;
    uint64_t round_ns;
    uint64_t ready_ns; /* of the processes that were there at the start, or 0 */
    uint32_t last_pid;
    bool has_young;
};

struct shared_object {
    const struct object *object;
    struct probe_set *set; /* retired, if it has no object */
    uint32_t members;
    uint64_t left_ns;
};

struct sharing {
    int tracefs; /* or -1, and then nothing is shared */
    uint32_t failures;
    struct shared_object objects[WIRE_MAX_SETS];
};

struct capture {
    struct capture_options options;
    struct capture_sink sink;
    struct programs *programs;
    struct ring ring;
    struct link_closer *closer;
    int poller;
    int waker;
    int child_signals;
    uint64_t origin_ns;
    uint64_t next_sample_ns;

    struct probe_policy policy;
    string_list custom_found;
    struct object_store objects;
    struct stack_store stacks;
    struct unwinder unwinder;
    VECTOR(struct wire_annotation) annotations; /* whose second record is yet to come */
    struct sampler batch_sampler;
    VECTOR(struct known_view) file_views;
    VECTOR(struct process_facts *) facts;
    WORD_MAP(struct known_process) processes;
    struct process *slots[WIRE_MAX_PROCESSES];
    uint32_t last_ticket;
    uint64_t skipped_processes;
    struct discovery discovery;
    struct sharing sharing;

    struct supervisor supervisor;
    bool ptracing; /* a launched command, so that no process runs before its probes are in place */
    bool has_seized; /* running processes, only to halt them */
    bool has_halted;
    number_list exiting; /* the pids that wait to be paused */
    uint32_t halt_tid;
    bool stopped;
    bool has_run_out;     /* of memory */
    bool was_interrupted; /* in a pause, and then no other follows */
    bool announced;
    string_list notices; /* yet to be passed on */
    bool explained_sampling;
    bool explained_ptrace;
    bool warned_of_overhead;
    uint64_t ready_ns; /* when to say that every probe is live, or 0 */
    bool failed;
    struct error failure;
};

/* process.c: probing one process */
struct process_origin {
    const char *comm;       /* in case the process is already gone */
    struct process *parent; /* set for a fork */
    uint32_t parent_tid;
    uint64_t time_ns;
};

bool process_trace(struct capture *capture, struct process *process,
                   const struct process_origin *origin, struct error *error);
bool process_has_probed(const struct process *process, const struct object *object);
void process_lend(struct capture *capture, struct process *lender, struct process *borrower);
/* Moves the links to another thread. `in_time` says that the anchor has not exited yet. */
void process_change_anchor(struct capture *capture, struct process *process, bool in_time);
void process_note_loader_change(struct capture *capture, struct process *process,
                                const struct wire_call *change);
void process_note_refused_ptrace(struct capture *capture, struct process *process);
void process_sample_resident(struct capture *capture, struct process *process);
/* Marks a gap before a record that carries a higher count of drops than those before it. */
void process_pass_drops(struct capture *capture, struct process *process, uint32_t drops);
/* Counts the drops that no record has told of yet. Their gaps are still marked where they lie. */
void process_count_drops(struct capture *capture, struct process *process);
/* Makes its probes do nothing, from this moment on. */
void process_silence(struct process *process);
void process_unprobe(struct capture *capture, struct process *process);
/* For an object that it has unloaded. */
void process_unprobe_object(struct capture *capture, struct process *process,
                            const struct object *object);

/* milestones.c: `inherit` is for a child that has yet to run. */
void milestones_note(struct capture *capture, struct process *process,
                     const struct wire_milestone_call *call);
void milestones_inherit(struct process *child, struct process *parent, uint32_t parent_tid);
void milestones_free(struct process *process);

/* blind_spots.c */
void blind_spots_note(struct capture *capture, struct process *process, struct object *object);

/* lifecycle.c: the set of processes */
struct process *lifecycle_find(const struct capture *capture, uint32_t pid);
struct process *lifecycle_next(const struct capture *capture, size_t *cursor);
struct process *lifecycle_add(struct capture *capture, uint32_t pid, uint32_t parent_pid);
void lifecycle_apply(struct capture *capture, const struct wire_lifecycle *record);
/* Stops tracing a process that runs on. */
void lifecycle_let_go(struct capture *capture, uint32_t pid);
/* Stops tracing every process, since memtrace's memory is spent. */
void lifecycle_run_out(struct capture *capture);
void lifecycle_find_lost_exits(struct capture *capture);
void lifecycle_free(struct capture *capture);

/* records.c: `whole` also waits for records that are still being written. */
void records_drain(struct capture *capture, bool whole);

/* gating.c, in sampled mode. `order` is the loader's list, or NULL. */
void gating_decide(struct capture *capture, struct process *process, const library_list *order);
void gating_note_probed(struct capture *capture, struct process *process,
                        const struct object *object);

/* annotations.c */
void annotations_keep(struct capture *capture, const struct wire_annotation *record);
void annotations_send(struct capture *capture, struct process *process,
                      const struct wire_call *call, struct event event);
void annotations_send_blocks(struct capture *capture, struct process *process,
                             const struct wire_blocks *record);

/* halting.c: `takes` returns whether this is the stop at which the thread stays. */
uint32_t halting_awaited_types(const struct capture_options *options);
bool halting_takes(struct capture *capture, const struct stop *stop);
void halting_let_go(const struct capture *capture);

/* discovery.c: `step` returns whether offers are left. */
bool discovery_step(struct capture *capture);
uint64_t discovery_tick_ms(const struct capture *capture);
void discovery_skip(struct capture *capture, uint32_t pid, const char *reason);
void discovery_note_exec(struct capture *capture, uint32_t pid);
void discovery_free(struct discovery *discovery);

/* sharing.c: unless `join` succeeds, the process needs links of its own. */
void sharing_begin(struct capture *capture);
bool sharing_join(struct capture *capture, struct process *process, struct object *object);
void sharing_leave(struct capture *capture, struct process *process);
/* Retires the sets that nobody needs; `wait` returns once they are down. */
void sharing_tidy(struct capture *capture);
void sharing_wait(struct sharing *sharing);

/* upkeep.c: the caller drops the view, which is NULL if the process is gone. */
const struct file_view *upkeep_view_of(struct capture *capture, uint32_t pid);
void upkeep_free(struct capture *capture);

/* overhead.c */
void overhead_check(struct capture *capture);

/* scanning.c */
struct scan_round {
    bool is_final;
    unsigned known_interruptions;
    struct pause_guard *guard; /* opened on demand, and closed by the caller */
};

/* One process's scan, through all its tries. It starts zeroed. */
struct scan_attempt {
    struct pause_request request;
    enum scan_occasion occasion;
    int tries;
    int escapes;
    uint64_t paused_ns; /* in all */
};

/* Returns whether to try again in a moment. */
bool scanning_pause(struct capture *capture, uint32_t pid, struct scan_round *round,
                    struct scan_attempt *attempt);
void scanning_at_exit(struct capture *capture, struct process *process);
/* For a process whose thread is held as it calls exec. */
void scanning_before_exec(struct capture *capture, struct process *process);
/* For the attached processes that wait in _exit. */
void scanning_serve_exiting(struct capture *capture);

/* stops.c: `serve` returns whether more threads may be waiting. */
bool stops_serve(struct capture *capture);
void stops_serve_waiting(struct capture *capture);
/* Before the tracer ends: also waits for each thread that has a SIGSTOP of ours on its way. */
void stops_serve_last(struct capture *capture);

static inline bool capture_is_tracer(const struct capture *capture)
{
    return capture->ptracing || capture->has_seized;
}

static inline bool process_is_ptraced(const struct capture *capture, const struct process *process)
{
    return capture_is_tracer(capture) && !process->is_released;
}

/* Whether it waits for its probes at each exec, fork and library. */
static inline bool process_is_held(const struct capture *capture, const struct process *process)
{
    return capture->ptracing && !process->is_released;
}

static inline uint64_t capture_relative_ns(const struct capture *capture, uint64_t time_ns)
{
    return time_ns > capture->origin_ns ? time_ns - capture->origin_ns : 0;
}

static inline void process_send(struct capture *capture, struct process *process,
                                struct event event)
{
    capture->sink.apply(process->receiver, &event);
}
