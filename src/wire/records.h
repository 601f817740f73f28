/* The records that BPF sends through the ring. Each starts with a struct wire_header. */
#pragma once

#include "arch/unwind.h"
#include "wire/annotation.h"
#include "wire/gate.h"
#include "wire/python.h"

enum {
    WIRE_MAX_FRAMES = 768,
    WIRE_PATH_SIZE = 512,
    WIRE_COMM_SIZE = 16,
    WIRE_BLOCKS_PER_RECORD = 255,
    WIRE_PYTHON_PIECE_BYTES = 232,
    WIRE_FAULTS_PER_TOUCH =
        17, /* a prime, so that it falls on each fault of a short pattern in turn */
};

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
    WIRE_DETACHED,    /* shmdt */
    WIRE_TOUCHED,     /* a sampled page fault */
    WIRE_OBJECT_MADE, /* these two are of Python's own allocator */
    WIRE_OBJECT_FREED,
    WIRE_THREAD_ENDED,
    WIRE_LOADER_CHANGED, /* size: libraries listed, or -1; address: the change's number */
    /* Sent ahead of the call that they belong to. */
    WIRE_STACK_REGISTERS,
    WIRE_STACK_PAGE,
    WIRE_LIBRARY,
    WIRE_ANNOTATION,
    WIRE_PYTHON_CODE,
    WIRE_PYTHON_PIECE,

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
    WIRE_SPLICED = 128,      /* sampled in a process that has a spliced gate */

    /* WIRE_MAPPED has these in place of the three of the same value. */
    WIRE_NEEDS_NO_POINTER = 8, /* the program has chosen its address, or it is for code */
    WIRE_SHARED = 16,          /* it is of a memfd or tmpfs file, or of System V */
    WIRE_FOR_CHILDREN = 64,    /* it is shared, and of no file */
};

/* Of mmap, as all of Linux's processors but a few have them. */
enum {
    WIRE_PROTECTION_ARGUMENT = 2,
    WIRE_MAP_FLAGS_ARGUMENT = 3,
    WIRE_DESCRIPTOR_ARGUMENT = 4,
    WIRE_PROTECTION_CODE = 4,
    WIRE_MAP_SHARED = 1,
    WIRE_MAP_ANONYMOUS = 0x20,
};

/* The flags that a mapping's record gets from its arguments alone. */
static inline __u8 wire_flags_of_mmap(__u64 address, __u64 protection, __u64 flags)
{
    return (address || (protection & WIRE_PROTECTION_CODE) ? WIRE_NEEDS_NO_POINTER : 0) |
           ((flags & WIRE_MAP_SHARED) && (flags & WIRE_MAP_ANONYMOUS) ? WIRE_FOR_CHILDREN : 0);
}

/* Whether that call is recorded if its file turns out to be of memory. */
static inline int wire_may_be_shared(__u64 map_flags)
{
    return (map_flags & (WIRE_MAP_SHARED | WIRE_MAP_ANONYMOUS)) == WIRE_MAP_SHARED;
}

/* For an enum gate_call other than GATE_LOST. The gate's calls are in the order of the records. */
static inline __u8 wire_type_of_gate_call(__u32 call)
{
    return call < GATE_LOST ? WIRE_ALLOCATED + call : WIRE_OBJECT_MADE + call - GATE_OBJECT_MADE;
}

/* Whether a sample's record of this type has a size of 1 to say that its block was a temporary. */
static inline int wire_type_gives_up_block(__u8 type)
{
    return type == WIRE_FREED || type == WIRE_REALLOC_BEGUN || type == WIRE_OBJECT_FREED;
}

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

/*
 * Followed by frame_count 32-bit words. The first are python_count of union python_frame, and the
 * rest are the ids of native frames. Both are innermost first.
 */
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
    __u32 interval; /* at which a gate has sampled it, or 0 */
    __u16 python_count;
    __u16 is_python_cut;
    __u64 gate_order; /* the number of the next record of the process's own gate, or 0 */
};

struct wire_stack_registers {
    struct wire_header header;
    struct unwind_position position;
};

struct wire_stack_page {
    struct wire_header header;
    __u64 address;
    __u8 bytes[ARCH_MIN_PAGE_BYTES];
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

struct wire_python_code {
    struct wire_header header;
    struct python_code code;
};

/* The next bytes of the code that its thread is describing. */
struct wire_python_piece {
    struct wire_header header;
    __u64 size;
    __u8 bytes[WIRE_PYTHON_PIECE_BYTES];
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

struct wire_milestone_call {
    struct wire_header header;
    __u64 milestone;
    __u64 gate_order;
    /* What the caller still has: its stack, the registers that calls preserve, and the arguments */
    struct unwind_position caller;
    __u64 kept[ARCH_PRESERVED_REGISTERS];
    __u64 arguments[ARCH_ARGUMENT_REGISTERS];
    /* The stack that the call names, as in a stack_t */
    __u64 stack_start;
    __u64 stack_flags;
    __u64 stack_size;
};

/* A register past the last argument may hold a stale pointer. A list ends with NULL. */
ARCH_INLINE void wire_clear_unused_arguments(__u64 *arguments, bool is_list)
{
    for (int i = 2; i < ARCH_ARGUMENT_REGISTERS; i++) {
        if (is_list ? !arguments[i - 1] : i >= 4)
            arguments[i] = 0;
    }
}

struct wire_lifecycle {
    struct wire_header header;
    __u64 time_ns;
    __u64 gate_order; /* for a fork */
    __u32 pid;
    __u32 detail; /* the parent's pid, or the wait status */
    char comm[WIRE_COMM_SIZE];
};

_Static_assert(sizeof(struct wire_call) == 64, "frames follow without padding");
_Static_assert(sizeof(struct wire_stack_page) == 16 + ARCH_MIN_PAGE_BYTES, "no padding");
_Static_assert(sizeof(struct wire_lifecycle) == 48, "no padding");
