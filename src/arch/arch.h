/*
 * arch/ has all that memtrace knows about one processor. The headers in this folder are the same on
 * every processor, and each port has a folder that fills them in. bpf/arch/ does the same for the
 * BPF programs.
 *
 * This header has the table of ports, and gives the sizes and counts of the chosen one. It needs no
 * libc, so BPF and the gate use it too.
 *
 * - Every page is a multiple of ARCH_MIN_PAGE_BYTES, and ARCH_MAX_PAGE_BYTES is a multiple of every
 *   page. arch/pages.h has the size on this machine.
 * - An address in user space has ARCH_ADDRESS_BITS, unless the program has asked for a higher one.
 *   It can then have up to ARCH_WIDE_ADDRESS_BITS.
 * - A function that calls no other may keep values ARCH_RED_ZONE_BYTES below the stack pointer.
 * - ARCH_PRESERVED_REGISTERS counts those that a call leaves as they were, without the stack
 *   pointer, and ARCH_WAITING_WORDS all that a thread can keep a pointer in during a system call.
 * - arch_untagged takes away the bits of a pointer that the processor ignores.
 */
#pragma once

#if defined(__x86_64__) || defined(__TARGET_ARCH_x86_64)
#define ARCH_FOLDER x86_64
#elif (defined(__aarch64__) && defined(__AARCH64EL__)) || defined(__TARGET_ARCH_aarch64)
#define ARCH_FOLDER aarch64
#else
#error "memtrace has no port to this processor"
#endif

/* clang-format off */
#define ARCH_QUOTE(text) #text
#define ARCH_TEXT(value) ARCH_QUOTE(value)
/* The port's header of this name. */
/* NOLINTNEXTLINE(bugprone-macro-parentheses): it is part of a path. */
#define ARCH_HEADER(name) ARCH_TEXT(arch/ARCH_FOLDER/name)
/* clang-format on */

#define ARCH_INLINE static inline __attribute__((always_inline))
#define ARCH_UNUSED __attribute__((unused)) /* for a parameter that only other ports need */

#include ARCH_HEADER(sizes.h)
