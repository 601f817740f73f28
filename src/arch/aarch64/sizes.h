/* Include arch/arch.h instead of this header. It says what each name means. */
#pragma once

#define ARCH_NAME "arm64"
#define ARCH_MIN_PAGE_BYTES 4096
#define ARCH_MAX_PAGE_BYTES 65536

#ifndef __ASSEMBLER__
enum {
    ARCH_ADDRESS_BITS = 48,
    ARCH_WIDE_ADDRESS_BITS = 52,
    ARCH_RED_ZONE_BYTES = 0,
    ARCH_ARGUMENT_REGISTERS = 6,   /* of the eight; no function that is traced needs more */
    ARCH_PRESERVED_REGISTERS = 11, /* x19 to x29 */
    ARCH_WAITING_WORDS = 30 + 8,   /* a system call keeps x0 to x29, and a function d8 to d15 */
};

/* The top byte is a tag. A negative number, such as a failed call's result, stays what it is. */
ARCH_INLINE unsigned long long arch_untagged(unsigned long long pointer)
{
    return pointer & (unsigned long long)((long long)(pointer << 8) >> 8);
}
#endif
