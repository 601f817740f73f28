/* What userspace tells the BPF programs about each probe. It all fits into the attach cookie. */
#pragma once

#include <linux/types.h>

/* The heap's actions come first. */
enum wire_action {
    WIRE_ALLOCATE,        /* returns the block */
    WIRE_ALLOCATE_OUT,    /* returns 0 and stores the block through the pointer argument */
    WIRE_ALLOCATE_STRING, /* returns a string, as large as its block */
    WIRE_NEW,             /* may throw, or call a handler whose own calls count */
    WIRE_REALLOCATE,
    WIRE_RESIZE_IN_PLACE, /* returns the block's size afterwards */
    WIRE_RELEASE,
    WIRE_MAP,
    WIRE_UNMAP,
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
    WIRE_MAX_SETS = 32,
    WIRE_ON_CONDITION = 16,
    WIRE_MAX_PUSHED_WORDS = 63,
    WIRE_MAX_SAVED_WORD = 7,
};

/* Where an exit's result is: the number of a word in the kernel's struct pt_regs. */
enum wire_register {
    WIRE_REGISTER_RESULT = 10,
    WIRE_REGISTER_FIRST_ARGUMENT = 14,
    WIRE_HANDED_ON, /* nowhere, since another probed function takes the call over */
};

/* The attach cookie. It tells one program what to do at any probe site. */
union wire_cookie {
    __u64 bits;
    struct {
        __u32 action : 4;
        __u32 pointer_argument : 3;
        __u32 size_argument : 3;
        __u32 count_argument : 3;
        __u32 for_borrower : 1; /* the link is for a vfork child, which uses its parent's heap */
        __u32 may_vanish : 1;   /* it can throw, or leave by a way that has no probe */
        __u32 custom : 1;       /* the user named this function */
        __u32 pushed_words : 6; /* between the stack pointer and the return address */
        __u32 stepped : 1;      /* the kernel cannot emulate the probed instruction */
        __u32 behind_gate : 1;  /* a gate would stand in for this probe */
        __u32 is_shared : 1;    /* it is a set's, and has its number in place of a ticket */
        __u32 has_frame : 1;    /* at an exit: the frame pointer leads to the return address */
        __u32 bp_word : 3;      /* at an entry: which pushed word, from 1, has the caller's, or 0 */
        __u32 bx_word : 3;
        __u32 ticket;
    };
    /* An exit has these in place of the action and the arguments. */
    struct {
        __u32 reenters : 1; /* it is no exit, but a jump of free back to its own start */
        __u32 : 3;
        __u32 result : 4;
        /*
         * 0, or WIRE_ON_CONDITION and the code of a branch's condition, under which the call ends
         */
        __u32 condition : 5;
    };
    /* A milestone has this in place of `count_argument`. */
    struct {
        __u32 : 10;
        __u32 milestone : 3;
    };
    /* munmap has no exits, and this in place of `may_vanish`. */
    struct {
        __u32 : 14;
        __u32 is_late : 1; /* the probe follows the system call */
    };
    /* Nor has free. */
    struct {
        __u32 : 14;
        __u32 is_lenient : 1; /* it may be given any address, and ignores what is not its own */
    };
};

_Static_assert(sizeof(union wire_cookie) == 8, "a cookie is one word");
