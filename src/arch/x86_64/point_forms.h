/* What this port keeps in struct prologue_point. prologue.c writes it, and diversion.c reads it. */
#pragma once

#include "arch/prologue.h"

enum point_form {
    FORM_FIXED, /* it cannot run from another place */
    FORM_PLAIN, /* `detail` is where it has a distance from itself, or 0 */
    FORM_JUMP,
    FORM_BRANCH, /* `detail` is the number of its condition */
    FORM_CALL,
    FORM_SYSTEM_CALL,
};

/* A place is a register's number, or else a negative offset from the return address. */
#define PLACE_LOST INT32_MAX

enum {
    RAX,
    RCX,
    RDX,
    RBX,
    RSP,
    RBP,
    RSI,
    RDI,
    R8,
    R9,
    R10,
    R11,
    R12,
    R13,
    R14,
    R15,
    REGISTER_COUNT,
};

/* Where each value of `places` is at a function's entry: the arguments, then what it preserves. */
static const uint8_t entry_places[] = {RDI, RSI, RDX, RCX, R8, R9, RBX, RBP, R12, R13, R14, R15};

enum {
    NEAR_JUMP_BYTES = 5
};

/*
 * The last instruction that a jump of `length` bytes at `first` would reach into, and that a stub
 * can do in its place. The point that WAY_ON leads to is always the next in the list.
 */
static inline const struct prologue_point *point_last_covered(const struct prologue_point *first,
                                                              unsigned length)
{
    const struct prologue_point *last = first;

    while (last->ways[WAY_ON] >= 0 && last[1].address < first->address + length &&
           last[1].form != FORM_FIXED && last[1].form < FORM_CALL)
        last++;
    return last;
}
