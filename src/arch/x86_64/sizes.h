/* The sizes and counts of x86-64. */
#pragma once

#define ARCH_NAME "x86-64"

enum {
    ARCH_ADDRESS_BITS = 47, /* of an address in user space */
    ARCH_PAGE_BYTES = 4096,
    /* A function that calls no other may keep values this far below the stack pointer. */
    ARCH_RED_ZONE_BYTES = 128,
    ARCH_GENERAL_REGISTERS = 27,
    ARCH_ARGUMENT_REGISTERS = 6,
    ARCH_PRESERVED_REGISTERS = 6, /* that a call leaves as they were, without the stack pointer */
};
