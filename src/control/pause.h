/*
 * Keeps a process from running while its memory is read, and sees to it that this ends: at a time
 * limit, when the user interrupts, and also if memtrace is stopped or killed.
 */
#pragma once

#include "control/standstill.h"

/* Counts the user's requests to end. Any thread may call it. `count` may be NULL. */
struct interruptions {
    unsigned (*count)(void *context);
    void *context;
};

struct pause_request {
    uint32_t pid;
    struct programs *programs;
    struct pause_guard *guard; /* NULL if no system call can be disturbed, as in a dying process */
    bool is_tracer;            /* the calling thread ptraces the process already */
    bool has_glibc;
    bool insists;      /* see struct stilling */
    uint64_t limit_ns; /* 0 for none */
    uint64_t spent_ns; /* of that, by earlier tries */
    struct interruptions interruptions;
    unsigned known_interruptions; /* one more ends the pause */
};

enum pause_state {
    PAUSE_HOLDS,
    PAUSE_REFUSED, /* ptrace was */
    PAUSE_STUCK,   /* a thread did not come to a standstill */
    PAUSE_ESCAPED, /* a thread has run meanwhile */
    PAUSE_LENT,    /* a child of vfork is running in its memory */
    PAUSE_TOO_LONG,
    PAUSE_INTERRUPTED,
};

struct pause;

/* Returns when the process is still, or the pause has failed. */
struct pause *pause_begin(const struct pause_request *request);
/* Call it every few milliseconds. Once it is not PAUSE_HOLDS, it stays the same. */
enum pause_state pause_check(struct pause *pause);
/*
 * Lets go of every thread, and returns how long the pause was. A caller that is their tracer must
 * have read the ring since they stopped, and serves whichever stops are left. Without `resumes`
 * that is all of them.
 */
uint64_t pause_end(struct pause *pause, bool resumes);

struct stilling *pause_threads(struct pause *pause);

static inline unsigned interruptions_so_far(struct interruptions interruptions)
{
    return interruptions.count ? interruptions.count(interruptions.context) : 0;
}
