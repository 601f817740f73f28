/* What userspace tells the BPF programs about each probe. It all fits into the attach cookie. */
#pragma once

#include <linux/types.h>

#include "arch/probe_fields.h"

/* The heap's actions come first. */
enum wire_action {
    WIRE_ALLOCATE,        /* returns the block */
    WIRE_ALLOCATE_OUT,    /* returns 0 and stores the block through the pointer argument */
    WIRE_ALLOCATE_STRING, /* returns a string, as large as its block */
    WIRE_NEW,             /* may throw, or call a handler whose own calls count */
    WIRE_REALLOCATE,
    WIRE_RESIZE_IN_PLACE, /* returns the block's size afterwards */
    WIRE_RELEASE,
    WIRE_MAP,   /* with no size, it is shmat */
    WIRE_UNMAP, /* with no size, it is shmdt */
    WIRE_REMAP,
    WIRE_MOVE_BREAK, /* sbrk() */
    WIRE_PTRACE,     /* ptrace(), which fails on a process that memtrace ptraces */
    WIRE_MILESTONE,  /* see below */
    WIRE_LOADER,     /* the dynamic loader's debugger hook */
    WIRE_GATE,       /* the gate's probe */
    WIRE_ANNOTATE,   /* the probe of memtrace.h */
};

/* The calls that only a scan needs to know of. */
enum wire_milestone {
    WIRE_EXIT,      /* exit() */
    WIRE_LAST_CALL, /* _exit() */
    WIRE_EXEC,      /* execve() and its kin */
    WIRE_EXEC_LIST, /* execl(), whose own frame has stale pointers; it is reported as WIRE_EXEC */
    WIRE_FORK,      /* fork() */
    WIRE_DESTROY_HEAP,     /* it frees many blocks at once, and does not say which */
    WIRE_MAKE_FIBER,       /* makecontext() */
    WIRE_SET_SIGNAL_STACK, /* sigaltstack() */
};

/* Whether the call is awaited at its exits. */
static inline int wire_action_has_result(__u32 action)
{
    return action != WIRE_RELEASE && action != WIRE_UNMAP && action < WIRE_MILESTONE;
}

enum {
    WIRE_NO_ARGUMENT = 7,
    /* A sized delete jumps on to free, which so gets the size as if it were an argument. */
    WIRE_SIZED_DELETE_ARGUMENT = 1,
    WIRE_MAX_SETS = 32,
    /*
     * An allocator's calls to itself lie closer than this to the outer call. A signal handler's
     * calls lie further away, beyond the kernel's signal frame, and count on their own.
     */
    WIRE_NESTING_REACH = 1024,
    WIRE_MAPPING_REACH = 16 << 10, /* the same for the calls that map its memory */
    /* In place of an exit's result: there is none, since another probed function takes over. */
    WIRE_HANDED_ON = PROBE_NO_RESULT,
};

/*
 * The attach cookie. It tells one program what to do at any probe site. The members that are marked
 * as the port's are copied from arch/probe_site.h and arch/exit_points.h, and only bpf/arch/ reads
 * them.
 */
union wire_cookie {
    __u64 bits;
    struct {
        __u32 action : 4;
        __u32 pointer_argument : 3;
        __u32 size_argument : 3;
        __u32 count_argument : 3; /* for a release, where a sized delete would have its size */
        __u32 for_borrower : 1;   /* the link is for a vfork child, which uses its parent's heap */
        __u32 may_vanish : 1;     /* it can throw, or leave by a way that has no probe */
        __u32 custom : 1;         /* the user named this function */
        __u32 pushed_words : PROBE_PUSHED_WORDS_BITS; /* the port's */
        __u32 stepped : 1;     /* the kernel cannot emulate the probed instruction */
        __u32 behind_gate : 1; /* a gate would stand in for this probe */
        __u32 is_shared : 1;   /* processes share the probe, and `ticket` is its set's number */
        __u32 has_frame : 1;   /* the port's, at an exit */
        __u32 saved_registers : PROBE_SAVED_REGISTERS_BITS; /* the port's, at an entry */
        __u32 ticket;
    };
    /* An exit has these in place of the action and the arguments. */
    struct {
        __u32 reenters : 1; /* it is no exit, but a jump of free back to its own start */
        __u32 : 3;
        __u32 result : PROBE_RESULT_BITS;       /* the port's, or WIRE_HANDED_ON */
        __u32 condition : PROBE_CONDITION_BITS; /* the port's */
    };
    /* A milestone has this in place of `count_argument`. */
    struct {
        __u32 : 10;
        __u32 milestone : 3;
    };
    /*
     * `may_vanish` is about a call's exits. Those of munmap are not probed, so it reuses that bit.
     */
    struct {
        __u32 : 14;
        __u32 is_late : 1; /* the probe follows the system call */
    };
    /* Nor are those of a gate's probe. */
    struct {
        __u32 : 14;
        __u32 is_spliced : 1;
    };
    /* Nor are the exits of free, so it reuses the same bit. */
    struct {
        __u32 : 14;
        __u32 is_lenient : 1; /* it may be given any address, and ignores what is not its own */
    };
};

_Static_assert(sizeof(union wire_cookie) == 8, "a cookie is one word");
