/*
 * Keeps a process from running while its memory is read, and sees to it that this ends: at a time
 * limit, when the user interrupts, and also if memtrace is stopped or killed.
 */
#pragma once

#include "base/error.h"
#include "control/holds.h"
#include "control/pause_guard.h"
#include "model/thread_state.h"

/* Counts the user's requests to end. Any thread may call it. `count` may be NULL. */
struct interruptions {
    unsigned (*count)(void *context);
    void *context;
};

struct pause_request {
    uint32_t pid;
    struct holds *holds;
    struct pause_guard *guard; /* NULL if no system call can be disturbed, as in a dying process */
    bool is_tracer;            /* the calling thread ptraces the process already */
    bool has_glibc;
    bool insists;      /* interrupts the threads that only wait, if they cannot be held */
    uint64_t limit_ns; /* 0 for none */
    uint64_t spent_ns; /* how much of the limit earlier tries have used */
    struct interruptions interruptions;
    unsigned known_interruptions; /* the pause ends when there are more than these */
};

enum pause_state {
    PAUSE_IN_EFFECT,
    PAUSE_REFUSED, /* ptrace was refused */
    PAUSE_STUCK,   /* a thread did not come to a standstill */
    PAUSE_ESCAPED, /* a thread has run meanwhile */
    PAUSE_LENT,    /* a child of vfork is running in its memory */
    PAUSE_TOO_LONG,
    PAUSE_INTERRUPTED,
};

#define PAUSE_INTERRUPTED_WORDS "the pause was interrupted"

struct pause;

/* Returns when the process is still, or the pause has failed. */
struct pause *pause_begin(const struct pause_request *request);
/* Call it every few milliseconds. Once it is not PAUSE_IN_EFFECT, it stays the same. */
enum pause_state pause_check(struct pause *pause);
/* The same check, which fails with the reason if the pause is not in effect. */
bool pause_confirm(struct pause *pause, struct error *error);
/*
 * Lets go of every thread, and returns how long the pause was.
 *
 * If the caller is their tracer, it must have drained the events since they stopped. With
 * `resumes`, the threads that stopped only for the pause are resumed here. The caller serves all
 * other tracee stops itself.
 */
uint64_t pause_end(struct pause *pause, bool resumes);

/* These two are for a pause that has come into effect. */
thread_list pause_copy_threads(const struct pause *pause);
/* Whether a thread that waits in a system call could not be held if that call ended. */
bool pause_may_be_escaped(const struct pause *pause);

static inline unsigned interruptions_so_far(struct interruptions interruptions)
{
    return interruptions.count ? interruptions.count(interruptions.context) : 0;
}
