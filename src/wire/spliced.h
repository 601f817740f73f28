/*
 * What the spliced gate shares with the stubs that lead to it, which memtrace writes. A memtrace
 * uses only a spliced gate of its own build, so all of this may change freely. The exceptions are
 * the names and the journal, by which it undoes what another build has left behind.
 */
#pragma once

#include "wire/samples.h"
#include "wire/sampling.h"
#include "wire/spliced_layout.h"

/* The names of the memory files. That of the gate goes on with a hash of its content. */
#define SPLICED_PATH_PREFIX "/memfd:" /* which the kernel puts before a name */
#define SPLICED_FILE_PREFIX "memtrace-"
#define SPLICED_GATE_FILE SPLICED_FILE_PREFIX "spliced-"
#define SPLICED_STUBS_FILE SPLICED_FILE_PREFIX "stubs"

enum {
    SPLICED_SLOT_BITS = 12,
    SPLICED_SLOT_BYTES = 64,
};

/* A thread's slot is the top bits of this number times the low half of its thread pointer. */
#define SPLICED_SLOT_HASH 0x9e3779b1U

/*
 * A countdown. Threads that share one get each other's bytes counted, which leaves every block the
 * same chance. While `sampler.left` is 0, the next call has to draw it.
 */
struct spliced_slot {
    struct sampler sampler;
    uint32_t stamp; /* of struct gate_state, when the countdown began */
} __attribute__((aligned(SPLICED_SLOT_BYTES)));

_Static_assert(sizeof(struct spliced_slot) == SPLICED_SLOT_BYTES, "it is one cache line");

struct spliced_tables {
    struct samples samples;
    struct spliced_slot slots[1 << SPLICED_SLOT_BITS];
};

enum {
    SPLICED_NOWHERE = UINT16_MAX,
    SPLICED_THE_SIZE = UINT16_MAX - 1, /* in place of an argument: the size times the count */
};

/*
 * A stub's description of the call that it has diverted. The gate saves all registers below the
 * function's frame, and each value is named by its index among those words.
 */
struct spliced_site {
    uint64_t stand_in; /* a function that allocates the same block without throwing, or 0 */
    uint16_t stand_in_arguments[2];
    uint16_t action; /* an enum wire_action */
    uint16_t pointer;
    uint16_t size;
    uint16_t count;
    uint16_t return_address;
    uint16_t result; /* for the block of the stand-in */
} __attribute__((packed));

enum {
    SPLICED_JOURNAL_OFFSET = 64, /* in the one writable mapping of the gate's file */
    SPLICED_MAX_CHANGES = 500,
    SPLICED_CHANGE_SHIFT = 56,
};

/* The bytes of code that may lead to this gate. Only memtrace reads it. */
struct spliced_journal {
    uint64_t selection; /* a hash of the functions that --allocator has added */
    uint64_t count;
    uint64_t changes[SPLICED_MAX_CHANGES]; /* an address, with its new byte above it */
};
