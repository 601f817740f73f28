/*
 * Has one thread of a process make a few system calls for memtrace, and then go on where it was.
 *
 * The thread first maps a room, by a few instructions that lie for a moment in the unused end of a
 * page of code. The instructions for the other calls are written into that room, and stay there.
 * Each set ends by going back to the program, so the thread needs no tracer at any step.
 */
#pragma once

#include "arch/arch.h"
#include "base/error.h"
#include "base/span.h"

enum errand_argument_kind {
    ERRAND_NUMBER,
    ERRAND_IN_ROOM, /* an offset from the start of the room */
    ERRAND_UNKNOWN, /* of a call that is for later */
    ERRAND_TEXT,    /* the call's `text` */
    ERRAND_FILE,    /* the descriptor that was opened last */
};

struct errand_argument {
    uint64_t value;
    enum errand_argument_kind kind;
};

struct errand_call {
    const char *name; /* for messages */
    long number;
    struct errand_argument arguments[ARCH_ARGUMENT_REGISTERS];
    const char *text;
    bool opens_file;
    bool is_for_later; /* the gate may make it, so it is only checked against seccomp filters */
};

typedef VECTOR(int) errand_files;

enum {
    ERRAND_FOOTHOLD_BYTES = 160
};

struct errand {
    uint32_t pid;
    uint32_t stopped_tid;   /* a tracee of the caller's that is in a tracee stop, or 0 */
    int memory;             /* the process's /proc/PID/mem */
    address_list footholds; /* of executable bytes that nothing uses; the first in reach is taken */
    /* Code whose callers keep nothing in the registers that a system call changes. It is merged. */
    span_list plain_code;
    uint64_t room_bytes; /* that the calls may map over, in whole pages */
    VECTOR(struct errand_call) calls;
    errand_files *files; /* if not NULL, gets a descriptor for each file that the calls open */
    bool is_rehearsal;   /* only finds out whether it would be allowed */
    bool has_own_filter; /* memtrace has put it under seccomp, and has allowed the calls */
    bool is_hurried;     /* the caller has other processes to serve meanwhile */
};

/*
 * Returns true once the calls have been made, whatever their results. The error is a clause that
 * can follow "since". A `stopped_tid` may have moved on to another stop, or run on. The cause is
 * EAGAIN if that thread has made no call, and another stop may do.
 */
bool errand_run(const struct errand *errand, struct error *error);
/*
 * For a process that the caller ptraces. Brings one thread to a stop, to serve as `stopped_tid`, or
 * returns 0 if none is fit at the moment. The caller serves that stop later, like any other.
 */
uint32_t errand_stop_tracee(uint32_t pid);
void errand_files_close(errand_files *files);
