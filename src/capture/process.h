/* One program that a watched pid runs. An exec ends it, and begins another. */
#pragma once

#include "capture/overlap.h"
#include "capture/recording.h"
#include "capture/runtime_advice.h"
#include "capture/scan_state.h"
#include "proc/memory_files.h"
#include "source/gate/recorder.h"
#include "stack/python_runtime.h"

enum process_state {
    /*
     * Only its forks, execs and exit are seen, and it has no facts. This is the state of a command
     * before its exec, of a child of vfork, and of a program that is skipped.
     */
    PROCESS_WATCHED,
    /* The sink knows it, but its calls are not seen, or no longer. */
    PROCESS_LISTED,
    /* The source is attached to it. */
    PROCESS_TRACED,
};

/* Where calls may be missing from a process's events. */
struct process_gaps {
    uint32_t drops_passed;  /* those that lie before the latest event */
    uint32_t drops_counted; /* can be more, since a count for a dump runs ahead of the events */
    /* While either is set, calls may be under way that the source has not seen begin. */
    uint64_t unsettled_until_ns;
    uint32_t unseen_borrowers;
    word_set silent_threads; /* may still be inside such a call, since they have made no other */
};

/* A child of vfork runs in its parent's memory. */
struct process_borrowing {
    bool is_borrower;
    uint32_t blind_lender_pid; /* that parent, if the child's calls go unseen */
};

/* What is known while a supervised process starts up. */
struct process_startup {
    bool is_loading;       /* the dynamic loader has yet to map its libraries */
    bool hold_was_blocked; /* a signal has been unblocked for that time, so that it can be held */
    bool has_begun;        /* its first libraries have been dealt with, and it may have run since */
    bool checks_leaks;     /* it carries LeakSanitizer */
};

struct process_sampling {
    uint64_t interval; /* that its gate has */
    uint64_t seed;
    uint64_t put_off_ns; /* since when the choice of a gate has been waiting, or 0 */

    /* A forked child has these from its parent. */
    bool inherits_samples; /* this run has woken a gate in the parent */
    bool inherits_carried;
    bool inherits_splice;
    bool has_later_library; /* which may bypass a carried gate */
    bool is_carried_first;  /* see struct gate_survey */
    char *obstacle;         /* why it cannot be spliced, or NULL */

    bool uses_carried;
    bool has_lost_gate;
    bool falls_short;            /* some or all of its calls pass no gate */
    bool could_carry;            /* it has no preloaded gate, and all its calls would pass one */
    struct splice *splice;       /* or NULL */
    uint64_t spliced_allocators; /* those of the survey for which the splice was last updated */
};

enum gating_state {
    GATING_RULED_OUT,
    GATING_UNNEEDED, /* so far, its probes are cheap */
    GATING_WANTED,   /* from its start */
    GATING_OVERLAPS, /* see handover.h */
    GATING_ON,
};

/* For a gate that records. */
struct process_gating {
    enum gating_state state;
    bool inherits_splice;
    bool has_just_begun;  /* it was attached at its exec */
    bool has_probed_heap; /* an allocator that came later could not be diverted */
    bool cannot_ring;
    bool is_alone;             /* it had one thread when that was last looked at */
    uint64_t put_off_ns;       /* since when the splice has been waiting for a tracee stop, or 0 */
    struct splice *splice;     /* or NULL */
    struct recorder *recorder; /* or NULL */
    uint64_t diverted;         /* of the survey for which the splice was last updated */
    uint64_t mark;             /* of the drain that is under way */

    /* For handover.h */
    uint64_t debt_ns;
    uint64_t weighed_ns;
    uint64_t weighed_cost_ns;
    struct overlap *overlap; /* or NULL */
    uint64_t overlap_end_ns;
};

/* For residence.h */
struct process_residence {
    struct memory_files files;
    uint64_t files_read_ns;      /* or else when it was first sampled */
    uint64_t first_shared_bytes; /* at that first sample */
    bool samples_touches;
};

/* For python.h */
struct process_python {
    struct python_runtime runtime;
    unsigned minor_of_codes; /* the version for which its address space has codes */
    size_t journaled_hooks;
    bool was_hooked;
    bool has_objects; /* one has been seen */
};

struct probed_object {
    struct object *object;
    unsigned groups; /* a set of enum probe_group */
};

/* The stretch of time over which its overhead is being taken. */
struct overhead_window {
    uint64_t start_ns;
    uint64_t start_cost_ns;
    uint64_t start_cpu_ns;
    unsigned widenings; /* of the interval, in the windows just before */
};

struct process {
    struct recording *recording;
    enum process_state state;
    uint32_t pid;
    uint32_t parent_pid;
    uint32_t anchor;  /* a running thread, through which the source and /proc reach it */
    bool is_released; /* memtrace is not its tracer, although it belongs to the command */
    bool is_skipped;  /* see skipping.h */
    struct process_borrowing borrowing;

    /* From PROCESS_LISTED on */
    struct process_facts *facts;
    void *receiver; /* the sink's own record */
    struct process_gaps gaps;
    struct scan_state scan;
    struct process_sampling sampling;
    struct process_residence residence;

    /* In PROCESS_TRACED */
    struct attachment *attachment;
    struct attachment_settings settings;
    struct address_space space;
    VECTOR(struct probed_object) probed; /* those that the source has been given */
    struct process_gating gating;
    struct process_python python;
    bool has_replaced_calls; /* see heap_calls_are_replaced_by */
    struct process_startup startup;
    struct runtime_setup runtime;
    unsigned noted_names; /* what the note of generated_names.h rests on */
    struct overhead_window overhead;
    uint64_t first_cpu_ns; /* its CPU time when recording began */
};

/* This group of functions needs the state PROCESS_TRACED. */

/* Tells the source of a change to `settings`. */
void process_apply_settings(struct process *process);
struct attachment_status process_status(const struct process *process);
/* NULL if the source has not been given the object. */
struct probed_object *process_find_probed(const struct process *process,
                                          const struct object *object);
/* No call is recorded from this moment on. */
void process_silence(struct process *process);
/* Marks a gap before an event that carries a higher count of drops than those before it. */
void process_pass_drops(struct process *process, uint32_t drops);
struct gate_wish process_gate_wish(const struct process *process);
/* Returns whether the splice is still whole. If calls have missed it, that is noted. */
bool process_check_splice(struct process *process, const struct splice *splice);
/* `predicate` follows the process's name, in its notes and in the topic's first notice. */
void process_warn(struct process *process, enum notice_topic topic, const char *predicate);
/* For one that has a recorder; see recorder_check. */
void process_check_recorder(struct process *process, bool is_thorough);
/* Its thread that waits in the gate, or NULL. A `tid` of 0 finds one that is in _exit. */
struct waiter *process_find_waiter(const struct process *process, uint32_t tid);
/* Ends the recording by a gate, and restores the code. What it has not delivered is lost. */
void process_close_gate(struct process *process);
void process_begin_overhead_window(struct process *process);
/* Brings the overhead in its facts up to date. */
void process_sample_cost(struct process *process);

/* The functions from here on check the state themselves, where it matters. */

/* Call it before the child is attached. */
void process_inherit_sampling(struct process *child, const struct process *parent);
/* Counts the drops that no event has told of yet. Their gaps are still marked where they lie. */
void process_count_drops(struct process *process);
/* For when calls may have begun unseen just now. No free is judged while those may return. */
void process_allow_to_settle(struct process *process);
/* Moves the source to another thread. `is_in_time` says that the anchor has not exited yet. */
void process_change_anchor(struct process *process, bool is_in_time);
/* Its calls are no longer seen, but it stays watched. */
void process_detach(struct process *process);

static inline bool process_is_ptraced(const struct process *process)
{
    return process->recording->role != ROLE_NONE && !process->is_released;
}

/* Whether it waits for its probes at each exec, fork and library. */
static inline bool process_is_supervised(const struct process *process)
{
    return process->recording->role == ROLE_SUPERVISOR && !process->is_released;
}

/* Whether a gate is to be mapped into it as soon as a thread is in a tracee stop. */
static inline bool process_awaits_stop(const struct process *process)
{
    return process->sampling.put_off_ns || process->gating.put_off_ns;
}

/* The memory of its gate's buffer, which the kernel counts as the process's own. */
static inline uint64_t process_buffer_bytes(const struct process *process)
{
    return process->gating.recorder ? recorder_resident_bytes(process->gating.recorder) : 0;
}

static inline void process_send(struct process *process, struct event event)
{
    process->recording->sink.apply(process->receiver, &event);
}

static inline struct heap_state process_heap_state(const struct process *process)
{
    return process->recording->sink.heap_state(process->receiver);
}
