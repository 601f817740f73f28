/* Include arch/arch.h instead of this header. It says what each name means. */
#pragma once

#define ARCH_NAME "x86-64"
#define ARCH_MIN_PAGE_BYTES 4096
#define ARCH_MAX_PAGE_BYTES 4096

#ifndef __ASSEMBLER__
enum {
    ARCH_ADDRESS_BITS = 47,
    ARCH_WIDE_ADDRESS_BITS = 47,
    ARCH_RED_ZONE_BYTES = 128,
    ARCH_ARGUMENT_REGISTERS = 6,
    ARCH_PRESERVED_REGISTERS = 6,
    ARCH_WAITING_WORDS = ARCH_PRESERVED_REGISTERS + ARCH_ARGUMENT_REGISTERS,
};

ARCH_INLINE unsigned long long arch_untagged(unsigned long long pointer)
{
    return pointer;
}
#endif
