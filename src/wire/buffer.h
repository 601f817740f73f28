/*
 * The buffer: memory that a process shares with memtrace, and to which its gate writes each call.
 * The process can overwrite any of it, so neither side trusts a length or an index that it finds.
 *
 * Each thread writes to a lane of its own, which is a chain of chunks. A record counts only once it
 * is whole, so a thread that dies in the middle of one holds up no other. Records are numbered from
 * one counter, and memtrace merges the lanes by those numbers.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "arch/arch.h"
#include "wire/records.h"

enum {
    BUFFER_LANES = 4096,
    BUFFER_SPARE_LANES = 256, /* the first ones, which a thread borrows for a single call */
    BUFFER_CHUNK_BYTES = 8192,
    BUFFER_MAX_CHUNKS = 1 << 18,
    BUFFER_FIRST_RULE_MASK = (1 << 10) - 1,
    BUFFER_MAX_RULE_MASK = (1 << 18) - 1,
    BUFFER_RULE_PROBES = 16, /* the entries that may have the rule of an address */
    BUFFER_TIME_SHIFT = 16,
    BUFFER_ORDER_BITS = 48,
    BUFFER_LINE_BYTES = 64,
};

/* What follows a record, as words, depends on its type. Frames always come last. */
enum record_type {
    /* Those of enum wire_type up to WIRE_THREAD_ENDED come first, and mean the same. */
    RECORD_LOADER_CHANGED =
        WIRE_THREAD_ENDED + 1, /* address: its number; size: the libraries listed */
    RECORD_MILESTONE,          /* struct record_milestone */
    RECORD_PTRACE_FAILED,
    RECORD_BLOCKS, /* struct wire_block, for each that there is room for, or none if it is cut */
    RECORD_LESSON, /* no call: its thread waits for the rules that the copy before it needs */

    /* These have no number, and belong to their lane's next record. */
    RECORD_LIBRARY,      /* address: its bias; size: its dynamic section; its path follows */
    RECORD_STACK_START,  /* struct unwind_position */
    RECORD_STACK_PIECE,  /* address: where the words that follow lay */
    RECORD_PYTHON_CODE,  /* struct python_code */
    RECORD_PYTHON_PIECE, /* size: how many further bytes of that description follow */
    RECORD_TYPE_COUNT,
};

/* Beside those of enum wire_flag. */
enum {
    RECORD_OF_CUSTOM = 1 << 8,    /* a function of --allocator was called */
    RECORD_KEEPS_SOURCE = 1 << 9, /* an mremap that leaves the old range mapped */
    RECORD_AFTER_DROP =
        1 << 10, /* its thread's last call was counted as dropped before it had ended */
    RECORD_ALLOCATOR_SHIFT = 13, /* a heap call has its enum wire_allocator from this bit on */
};

/*
 * A lane remembers its last stack. A record has only the return addresses that are new, innermost
 * first, and says how many of the outermost ones stay.
 */
enum record_stack {
    RECORD_HAS_STACK = 1,
    RECORD_STACK_IS_CUT = 2,
    RECORD_STACK_IS_APART = 4, /* it has all its frames, and is not remembered */
    RECORD_STACK_GOES_ON = 8,  /* in the copy before it, for lack of a rule */
    RECORD_HAS_PYTHON = 16,
};

/* Python's frames are remembered likewise. The new ones and then this lie before the native ones.
 */
union record_python {
    uint64_t bits;
    struct {
        uint16_t added;
        uint16_t kept;
        uint32_t is_cut;
    };
};

struct record {
    uint64_t order : BUFFER_ORDER_BITS;
    uint64_t check : 64 - BUFFER_ORDER_BITS;
    uint64_t address;
    uint64_t size;
    uint32_t tid;   /* in the process's own pid namespace */
    uint32_t drops; /* the low half of the buffer's count */
    uint32_t time;  /* the low bits of the monotonic time, shifted by BUFFER_TIME_SHIFT */
    uint16_t flags;
    uint8_t type;
    uint8_t stack;  /* a set of enum record_stack */
    uint16_t words; /* all that follow */
    uint16_t added; /* the last of those, which are return addresses */
    uint16_t kept;
    uint16_t edition; /* of the rules that its stack was walked by */
};

/* A sampled call has its interval as its first word. An annotation has this. */
struct record_annotation {
    uint64_t arguments[ANNOTATION_ARGUMENTS];
    uint16_t second_text; /* where it starts */
    uint8_t states[ANNOTATION_TEXTS];
    char texts[ANNOTATION_TEXTS * (ANNOTATION_TEXT_SIZE + 1) + 2];
};

struct record_milestone {
    struct unwind_position caller;
    uint64_t preserved[ARCH_PRESERVED_REGISTERS];
    uint64_t arguments[ARCH_ARGUMENT_REGISTERS];
    uint64_t stack[3]; /* the one that the call names, as in a stack_t */
};

struct chunk {
    uint32_t mark;   /* see buffer_mark */
    uint32_t filled; /* the words that hold whole records */
    uint32_t next;   /* the lane's next chunk, once this one is final. Chunks count from 1. */
    uint32_t unused;
    uint64_t words[BUFFER_CHUNK_BYTES / 8 - 2];
};

enum {
    RECORD_WORDS = sizeof(struct record) / 8,
    CHUNK_WORDS = sizeof(((struct chunk *)0)->words) / 8,
};

/* An annotation has its Python frames only if they fit into the room for the native ones. */
_Static_assert(RECORD_WORDS + sizeof(struct record_annotation) / 8 + 1 + WIRE_MAX_FRAMES <=
                       CHUNK_WORDS &&
                   RECORD_WORDS + 2 + PYTHON_MAX_FRAMES + WIRE_MAX_FRAMES <= CHUNK_WORDS,
               "the longest record fits a chunk");

/* For a thread that waits until a record with the flag WIRE_AWAITED has been served. */
struct buffer_wait {
    uint64_t
        served; /* memtrace writes that record's number here, plus one. Its low half is a futex. */
    uint64_t asked;  /* the thread writes the same here, once it has written the rest */
    uint32_t sleeps; /* on that futex */
    /* Where the thread has saved its registers, and where it would go on outside the gate. */
    uint64_t saved_words;
    uint64_t pc;
    uint64_t sp;
};

/* `check` is the address xor `rule`, so a reader that meets half a write finds no rule. */
struct buffer_rule {
    uint64_t check;
    uint64_t rule;
};

#define OWN_LINE __attribute__((aligned(BUFFER_LINE_BYTES)))

/* The chunks follow. Each group of members has a cache line, for the side that writes it. */
struct buffer {
    /* By memtrace, rarely. The kernel changes the first when the thread that it names dies. */
    uint32_t keeper;
    uint32_t mark;
    uint32_t rule_mask;
    uint32_t edition; /* changes when rules have been withdrawn */
    /* By the gate, rarely. */
    uint64_t drops;
    uint32_t loader_changes;
    uint32_t begun_lanes;
    uint32_t is_confined; /* the process may have taken on a seccomp filter */

    uint64_t next_order OWN_LINE;
    uint64_t cost_ns; /* to the process, as estimated from a few calls */

    /* A thread takes a chunk that memtrace has given back, or else one that is still untouched. */
    uint32_t taken OWN_LINE;
    uint32_t fresh;
    uint32_t given OWN_LINE;

    /* Two futexes. A side that sleeps on one first sets the word after it. */
    uint32_t bell OWN_LINE;
    uint32_t reader_sleeps;
    uint32_t progress OWN_LINE;
    uint32_t writer_sleeps;
    uint32_t is_starved; /* a thread has found no chunk */
    uint32_t overdue;    /* the lane of a thread that has waited long for a record, plus one */

    uint32_t first_chunks[BUFFER_LANES] OWN_LINE;
    struct buffer_wait waits[BUFFER_LANES];
    uint32_t supply[BUFFER_MAX_CHUNKS];                       /* see buffer_supply_mask */
    struct buffer_rule rules[2 * (BUFFER_MAX_RULE_MASK + 1)]; /* see buffer_rule_place */
    struct chunk chunks[] __attribute__((aligned(ARCH_MIN_PAGE_BYTES)));
};

/* Each lane may hold one chunk beyond the `backlog` of those that wait to be read. */
static inline uint32_t buffer_chunk_count(uint32_t backlog)
{
    return backlog + BUFFER_LANES;
}

static inline uint64_t buffer_bytes(uint32_t backlog)
{
    return sizeof(struct buffer) + (uint64_t)buffer_chunk_count(backlog) * sizeof(struct chunk);
}

/* The supply is a ring with room for every chunk. */
static inline uint32_t buffer_supply_mask(uint32_t backlog)
{
    return UINT32_MAX >> __builtin_clz(buffer_chunk_count(backlog) - 1);
}

/* A number that stray writes are unlikely to leave in place. */
static inline uint32_t buffer_mark(uint32_t epoch)
{
    return epoch * 0x9e3779b1U | 1;
}

/* Each size of the table has its own place, so that a larger one can be filled while it is in use.
 */
static inline uint32_t buffer_rule_place(uint64_t pc, uint32_t probe, uint32_t mask)
{
    return mask + 1 + (((uint32_t)(pc * 0x9e3779b97f4a7c15ULL >> 40) + probe) & mask);
}

static inline uint16_t record_check(uint64_t order, uint64_t address, uint64_t size)
{
    return (uint16_t)(((address ^ size << 17) + order + 1) * 0x9e3779b97f4a7c15ULL >>
                      BUFFER_ORDER_BITS);
}
