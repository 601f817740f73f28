/*
 * What the spliced gate shares with the stubs that lead to it, which memtrace writes. A memtrace
 * uses only a spliced gate of its own build, so all of this may change freely. The exceptions are
 * the names and the journal, by which it undoes what another build has left behind.
 */
#pragma once

#include "arch/arch.h"
#include "wire/probes.h"
#include "wire/samples.h"
#include "wire/sampling.h"
#include "wire/spliced_layout.h"

/* The names of the memory files. Those of the gate and its buffer go on with a hash of the gate. */
#define SPLICED_PATH_PREFIX "/memfd:" /* which the kernel puts before a name */
#define SPLICED_FILE_PREFIX "memtrace-"
#define SPLICED_GATE_FILE SPLICED_FILE_PREFIX "spliced-"
#define SPLICED_BUFFER_FILE SPLICED_FILE_PREFIX "buffer-"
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
    /* Two actions beside those of enum wire_action */
    SPLICED_CONFINE = WIRE_ANNOTATE + 2, /* prctl, which may put a seccomp filter on */
    /* A request to valgrind. It is no function, and has no return address. */
    SPLICED_CLIENT_REQUEST,
};

enum spliced_trait {
    SPLICED_RECORDS = 1,     /* each call goes to the recorder, and none is sampled */
    SPLICED_IS_CUSTOM = 2,   /* the user named this function */
    SPLICED_IS_LENIENT = 4,  /* it may be given any address, and ignores what is not its own */
    SPLICED_MAY_REENTER = 8, /* once in each thread, it may jump back to its own start */
};

/*
 * A stub's description of the call that it has diverted. The gate saves all registers below the
 * function's frame, and each value is named by its index among those words.
 */
struct spliced_site {
    /*
     * A function that allocates the same block without throwing, or 0. An annotation has its
     * semaphore here, the loader's hook has the address of the loader's list, and a realloc may
     * have malloc_usable_size.
     */
    uint64_t stand_in;
    uint64_t resumes_at; /* the function's own instruction that comes next */
    uint16_t stand_in_arguments[2];
    uint8_t action; /* an enum wire_action */
    uint8_t traits; /* a set of enum spliced_trait */
    /* Which allocator, milestone or annotation it is, or 1 if the list is behind a pointer. */
    uint16_t detail;
    uint16_t pointer;
    uint16_t size;
    uint16_t count;
    uint16_t return_address;
    uint16_t arguments[ARCH_ARGUMENT_REGISTERS];
    uint16_t preserved[ARCH_PRESERVED_REGISTERS]; /* as the caller had them */
} __attribute__((packed));

enum {
    SPLICED_JOURNAL_OFFSET = 64, /* in the one writable mapping of the gate's file */
    SPLICED_MAX_CHANGES = 500,
    SPLICED_CHANGE_SHIFT = 56,
    SPLICED_WIDE_SHIFT = 55,
    SPLICED_POINTER_WIDTH = 0x88,
};

/* The bytes of code that may lead to this gate. Only memtrace reads it. */
struct spliced_journal {
    uint64_t selection; /* a hash of which functions are diverted, and what for */
    uint64_t count;
    /*
     * An address, with its new byte above it. If the bit SPLICED_WIDE_SHIFT is set, that byte is
     * the change's width instead, and the next word has the new bytes. For a pointer among the
     * program's variables, the width is SPLICED_POINTER_WIDTH, and a third word has the old value.
     */
    uint64_t changes[SPLICED_MAX_CHANGES];
};
