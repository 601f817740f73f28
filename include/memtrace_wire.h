/*
 * What the BPF programs and userspace share: probe cookies, ring records and the two tables that
 * both sides map. Private to memtrace; both sides are always built together.
 */
#pragma once

#include <linux/types.h>

#include "memtrace_annotation.h"

enum {
    WIRE_MAX_FRAMES = 768,
    WIRE_MAX_PROCESSES = 4096, /* traced at one time; a power of two */
    WIRE_PAGE_SIZE = 4096,
    WIRE_PATH_SIZE = 512,
    WIRE_COMM_SIZE = 16,
    WIRE_RULE_BUCKET_BITS = 15,
    WIRE_RULE_WAYS = 4,
    WIRE_SIGNAL_COUNT = 16,
    WIRE_BLOCKS_PER_RECORD = 255,
};

/* ---- Probes ---- */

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

/* A process that gets some of its probes from sets. */
struct wire_member {
    __u32 ticket;
    __u32 sets; /* a bit for each */
};

/* A process that is not ptraced can wait a moment in _exit, for memtrace to pause it. */
enum wire_exit_wait {
    WIRE_WILL_NOT_WAIT,
    WIRE_WILL_WAIT,
    WIRE_WAITING,
};

/*
 * A traced process. Its slot in the table is its ticket modulo WIRE_MAX_PROCESSES. Links take a
 * while to close, so a probe counts only while its cookie carries the current ticket.
 */
struct wire_process {
    __u32 ticket;
    __u32 previous_ticket; /* of links that are being replaced */
    __u32 pid;             /* in memtrace's pid namespace */
    __u8 recording;        /* set once every probe is in place */
    __u8 can_hold;         /* memtrace is its tracer */
    __u8 perf_links;       /* which, unlike multi links, also fire in its vfork children */
    __u8 has_glibc;
    __u32 rule_mask; /* its rules lie in this many buckets, plus one, so that few pages hold them */
    __u32 drops;     /* written by BPF */
    __u32 loader_changes; /* written by BPF */
    __u32 loader_handled; /* unwind rules are trusted only while this equals loader_changes */
    __u32 exit_wait;      /* an enum wire_exit_wait, which both sides change */
    __u16 has_custom;
    __u16 debug_is_pointer; /* the address below is that of a pointer to it */
    __u64 debug_address;    /* of the loader's struct r_debug */
    __u64 seed;             /* for sampling; never 0 */
    __u64 cost_ns;          /* of its probes so far; written by BPF */
};

/* ---- Unwind rules ---- */

/*
 * Only userspace writes the rule table. `check` is the key xor `value`, so a reader that catches an
 * entry half written sees a miss.
 */
struct wire_rule_entry {
    __u64 check;
    __u64 value; /* see memtrace_unwind.h */
};

struct wire_rule_bucket {
    struct wire_rule_entry ways[WIRE_RULE_WAYS];
};

enum {
    WIRE_ADDRESS_BITS = 47
};

/* Never zero, which is the key of an empty entry. */
static inline __u64 wire_rule_key(__u32 slot, __u64 pc)
{
    return ((__u64)(slot + 1) << WIRE_ADDRESS_BITS) | pc;
}

/* The slot chooses where a process's buckets begin. */
static inline __u32 wire_rule_bucket_index(__u64 key, __u32 mask)
{
    __u64 spread = (key * 0x9e3779b97f4a7c15ULL) >> (64 - WIRE_RULE_BUCKET_BITS);

    return (__u32)((key >> WIRE_ADDRESS_BITS) * 20251 + (spread & mask)) &
           ((1 << WIRE_RULE_BUCKET_BITS) - 1);
}

/* ---- Ring records ---- */

enum wire_type {
    /* struct wire_call */
    WIRE_ALLOCATED,
    WIRE_FREED,
    WIRE_REALLOC_BEGUN,
    WIRE_REALLOC_ENDED,
    WIRE_MAPPED,
    WIRE_UNMAPPED,
    WIRE_REMAP_BEGUN,
    WIRE_REMAP_ENDED,
    WIRE_BREAK_MOVED, /* address: the old break; size: the change, which may be negative */
    WIRE_ANNOTATED,   /* size: the call */
    WIRE_THREAD_ENDED,
    WIRE_LOADER_CHANGED, /* size: libraries listed, or -1; address: the change's number */
    /* Sent ahead of the call that they belong to. */
    WIRE_STACK_REGISTERS,
    WIRE_STACK_PAGE,
    WIRE_LIBRARY,
    WIRE_ANNOTATION,

    WIRE_BLOCKS,            /* follows the call of its batch */
    WIRE_MILESTONE_REACHED, /* struct wire_milestone_call */
    WIRE_PTRACE_FAILED,     /* struct wire_call */
    /* struct wire_lifecycle */
    WIRE_FORKED,
    WIRE_VFORKED,
    WIRE_EXECED,
    WIRE_ANCHOR_ENDED, /* the thread that its links are tied to, while others run on */
    WIRE_EXITED,
};

enum wire_flag {
    WIRE_MAY_REPEAT = 1,     /* a free that may only pass on one that was seen already */
    WIRE_FOR_ALLOCATOR = 4,  /* a mapping call that serves the heap */
    WIRE_AFTER_UNSEEN = 2,   /* an earlier call of this thread was not seen to return */
    WIRE_TEMPORARY = 8,      /* a sampled block's thread has allocated nothing since */
    WIRE_REPLACED = 16,      /* unmapped by mapping a file there */
    WIRE_AWAITED = 32,       /* the thread waits until the record has been read */
    WIRE_AMONG_THREADS = 64, /* a milestone of a process that has other threads */
};

struct wire_header {
    __u8 type;
    __u8 flags;
    __u16 slot;
    __u32 tid;
};

enum wire_stack_state {
    WIRE_STACK_NONE,
    WIRE_STACK_WALKED,   /* the last frame is 0 if the stack is cut */
    WIRE_STACK_MISSED,   /* goes on in the registers and pages sent before */
    WIRE_STACK_UNCOPIED, /* goes on at `missed_pc`, but the ring had no room for a copy */
};

/* Followed by frame_count 32-bit frame ids, innermost first. */
struct wire_call {
    struct wire_header header;
    __u32 drops; /* of the process so far, which puts each drop in order with the calls */
    __u16 frame_count;
    __u8 stack_state;
    __u8 map_flags; /* the low byte of mmap's or mremap's flags */
    __u64 time_ns;
    __u64 address;
    __u64 size;
    __u64 missed_pc;
};

struct wire_stack_registers {
    struct wire_header header;
    __u64 sp;
    __u64 bp;
    __u64 bx;
};

struct wire_stack_page {
    struct wire_header header;
    __u64 address;
    __u8 bytes[WIRE_PAGE_SIZE];
};

/* One entry of the loader's list. */
struct wire_library {
    struct wire_header header;
    __u64 bias;
    __u64 dynamic_address;
    __u64 inode; /* 0 if unknown */
    char path[WIRE_PATH_SIZE];
};

/* Only the used part of `texts` is sent. */
struct wire_annotation {
    struct wire_header header;
    __u32 call;
    __u16 second_text; /* where it starts */
    __u8 states[ANNOTATION_TEXTS];
    __u64 arguments[ANNOTATION_ARGUMENTS];
    char texts[ANNOTATION_TEXTS * (ANNOTATION_TEXT_SIZE + 1)];
};

struct wire_block {
    __u64 address;
    __u64 size;
};

struct wire_blocks {
    struct wire_header header;
    __u64 count; /* 0 if the rest of the batch cannot be read */
    struct wire_block blocks[WIRE_BLOCKS_PER_RECORD];
};

/* Where a thread is, as far as a stack walk needs to know. */
struct wire_position {
    __u64 pc;
    __u64 sp;
    __u64 bp;
    __u64 bx;
};

struct wire_milestone_call {
    struct wire_header header;
    __u64 milestone;
    /* What the caller still has: its stack, the registers that calls preserve, and the arguments */
    struct wire_position caller;
    __u64 kept[6];
    __u64 arguments[6];
    /* The stack that the call names, as in a stack_t */
    __u64 stack_start;
    __u64 stack_flags;
    __u64 stack_size;
};

struct wire_lifecycle {
    struct wire_header header;
    __u64 time_ns;
    __u32 pid;
    __u32 detail; /* the parent's pid, or the wait status */
    char comm[WIRE_COMM_SIZE];
};

/* ---- Pauses ---- */

enum wire_thread_state {
    WIRE_THREAD_RUNNING,  /* or may be soon, in user mode */
    WIRE_THREAD_WAITING,  /* asleep inside a system call */
    WIRE_THREAD_PARKED,   /* asleep outside one, as in a page fault or a frozen cgroup */
    WIRE_THREAD_STOPPED,  /* for its tracer */
    WIRE_THREAD_BORROWER, /* no thread, but a child of vfork that runs in the process's memory */
    WIRE_THREAD_ABSENT,   /* it is ending, or is one of the kernel's workers */
};

/* What a survey says of each thread. The registers are those of a waiting one. */
struct wire_thread {
    __u32 tid;
    __u32 kernel_pid; /* of its process, in the first pid namespace */
    __u32 state;
    __u32 can_be_held;
    __s64 call; /* the system call by which it last entered the kernel, or else negative */
    struct wire_position position;
    __u64 thread_pointer;
    __u64 registers[12]; /* those that calls preserve, and the system call's arguments */
};

struct wire_pause {
    __u32 surveyed_pid;
    __u32 kernel_pid; /* of the process whose threads are being held, or 0 */
    __u32 has_glibc;
    __u32 escapes; /* times that a thread left a system call and could not be held */
};

/* ---- Settings and shared state ---- */

struct wire_settings {
    __u64 wake_level;      /* bytes waiting in the ring at which the reader is woken, */
    __u64 hold_level;      /* threads are held, */
    __u64 copy_level;      /* stack copies are given up, */
    __u64 drop_level;      /* and calls are dropped, to leave room for lifecycle records */
    __u64 sample_interval; /* 0 for none */
    __u32 awaited_types;   /* a bit for each type of call at which a thread may be halted */
    __u32 pid_namespace;
    __u16 follow;
    __u16 finds_all_storage; /* before Linux 6.2, task storage that exists may not be found */
};

struct wire_shared {
    __u32 reader_asleep;
    __u32 lifecycle_drops;
    __u32 command_pid;
    __u32 always_zero;
    __u32 is_leaving; /* the tracer is about to end, so no further thread may get SIGSTOP */
    __u32 fence;      /* adding to it keeps a write and a later read in order */
    __u64 command_signalled_ns[WIRE_SIGNAL_COUNT];
    __u32 trap_ns[2]; /* by the cookie's `stepped` */
    struct wire_pause pause;
};

_Static_assert(sizeof(union wire_cookie) == 8, "a cookie is one word");
_Static_assert(sizeof(struct wire_process) == 64, "a process has a cache line to itself");
_Static_assert(sizeof(struct wire_rule_bucket) == 64, "a bucket is one cache line");
_Static_assert(sizeof(struct wire_call) == 48, "frames follow without padding");
_Static_assert(sizeof(struct wire_stack_page) == 16 + WIRE_PAGE_SIZE, "no padding");
_Static_assert(sizeof(struct wire_lifecycle) == 40, "no padding");
