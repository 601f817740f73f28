/*
 * The first instructions of a function, as far as a call can still be diverted from them: its
 * arguments can be found, it has changed no memory but its own frame, and nothing else leads there.
 * Branches make a tree of them. Every path needs one diversion; see diversion.h.
 */
#pragma once

#include <stdbool.h>

#include "arch/arch.h"
#include "arch/machine_code.h"

enum {
    PROLOGUE_MAX_POINTS = 48,
    PROLOGUE_POINT_BYTES = 16,
    /* In place of a point's index */
    WAY_NEEDLESS = -1, /* no call that matters goes this way */
    WAY_BLOCKED = -2,  /* calls go this way, and cannot be diverted there */
};

enum way {
    WAY_ON,     /* to the next instruction */
    WAY_BRANCH, /* to the target of a jump or a call */
    WAY_COUNT,
};

struct prologue_point {
    uint64_t address;
    uint8_t length;
    uint8_t bytes[PROLOGUE_POINT_BYTES]; /* of the instruction, and of those after it */
    int ways[WAY_COUNT];                 /* a later point's index, or one of the two above */
    uint64_t jump_target;                /* if it always jumps to one place, and else 0 */
    bool lacks_wished_argument;

    /* Only the port knows what these mean. They describe the moment before the instruction. */
    uint64_t branch_target;
    int32_t places[ARCH_ARGUMENT_REGISTERS + ARCH_PRESERVED_REGISTERS];
    int32_t frame_bytes;
    uint8_t form;
    uint8_t detail;
    uint8_t later_starts;
    bool uses_red_zone;
    bool needs_flags;
    bool target_needs_flags;
};

/* The first is the function's entry. */
typedef VECTOR(struct prologue_point) prologue_points;

struct prologue_request {
    uint64_t entry;
    unsigned argument_mask; /* a bit for each argument that must be found */
    unsigned wished_mask;   /* and for each that had better be found */
    unsigned null_mask;     /* the bit of an argument that makes a call not matter if it is NULL */
    bool must_write;        /* a call that returns without having changed memory does not matter */
    bool needs_preserved;   /* the caller's values of the preserved registers must be found */
    bool may_return_early;  /* a stub may have to return in the function's place */
    /*
     * Whether the step from one instruction to another is the only way to that other. Unless it
     * `may_be_case`, no jump table leads there.
     */
    bool (*is_only_way)(void *context, uint64_t from, uint64_t to, bool may_be_case);
    void *context;
};

/* Empty if there is no instruction at the entry. */
prologue_points prologue_read(struct machine_code code, const struct prologue_request *request);
