/*
 * One traced run. A thread of its own reads the ring and keeps the ledgers; the caller's thread
 * asks it for profiles, and does the slow work on them while tracing goes on.
 */
#pragma once

#include "capture/capture.h"
#include "profile/profile.h"
#include "trace/watcher.h"

struct tracer;

typedef VECTOR(uint32_t) pid_list;

struct tracer_options {
    struct capture_options capture;
    struct launch *launch; /* or else: */
    const pid_list *pids;
    bool use_debuginfod;
    bool keep_graphs;
    struct watcher_options watcher; /* whose watches may be NULL */
    struct progress *progress;
    /* Called on the tracing thread, once every probe is live. */
    void (*on_ready)(void *context, size_t processes); /* may be NULL */
    void (*on_notice)(void *context, const char *text);
    void *context;
};

/* SIGCHLD must be blocked. */
struct tracer *tracer_start(const struct tracer_options *options, struct error *error);
void tracer_destroy(struct tracer *tracer);

/* Becomes readable when the run is over: its processes are gone, or it has failed. */
int tracer_descriptor(const struct tracer *tracer);
/* When every probe was live, on the monotonic clock, or 0. */
uint64_t tracer_ready_ns(const struct tracer *tracer);

/* Stops recording and lets go of the targets. Fails if the run has. */
bool tracer_finish(struct tracer *tracer, struct error *error);
/* The same, without waiting for it. */
void tracer_begin_finish(struct tracer *tracer);
/*
 * Works on any thread, before and after tracer_finish. The profile may outlive the tracer. A
 * scan of processes that run on holds for this profile only, and later ones keep what it has found
 * lost.
 */
struct profile *tracer_profile(struct tracer *tracer, bool with_scan);

struct process_ending {
    uint32_t pid;
    enum ending ending;
    int number;
    bool was_let_go;
};

typedef VECTOR(struct process_ending) process_ending_list;

/*
 * For a capture that takes offers, and has no selection. The endings are those since the last call.
 */
void tracer_offer(struct tracer *tracer, uint32_t pid);
process_ending_list tracer_take_endings(struct tracer *tracer);

/* When its profiles' times begin, on the monotonic clock. */
uint64_t tracer_origin_ns(const struct tracer *tracer);

/* NULL without watches. */
struct watcher *tracer_watcher(const struct tracer *tracer);

void tracer_wait_unprobed(struct tracer *tracer);
uint64_t tracer_command_signalled_ns(const struct tracer *tracer, int signal);
