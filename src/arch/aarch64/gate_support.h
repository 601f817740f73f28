/* Include arch/gate_support.h instead of this header. It says what each name means. */
#pragma once

#include "arch/aarch64/stub_layout.h"

#define ARCH_SPLICED_RETURN_MARK 0x746d /* no valid instruction */
#define ARCH_SPLICED_RETURN_SHIFT 32

enum {
    ARCH_WORD_RESULT = 0,
    ARCH_WORD_CLIENT_REQUEST = 4, /* points to its number and its arguments */
    ARCH_WORD_SPARE_ARGUMENT = 4, /* the fifth, which no annotation uses */
    ARCH_WORD_RETURN = STUB_WORD_LINK,
    /* The stack pointer of a diverted function is this many words above the first. */
    ARCH_WORDS_TO_FUNCTION = STUB_SAVED_WORDS,

    ARCH_BYTES_ABOVE_THREAD_POINTER = 4 << 20, /* the thread-local variables lie there */
};

/* The word at `address` begins with a call. */
ARCH_INLINE __u64 arch_called_by_return(__u64 address, __u64 word)
{
    return address + ((__s64)(word << 38) >> 36);
}

#ifdef __aarch64__
#include <asm/unistd.h>

/* The indexes of the preserved registers among the saved words, in the order of a site's. */
static const unsigned short arch_preserved_words[ARCH_PRESERVED_REGISTERS] = {
    29, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28};

static inline unsigned long arch_thread_pointer(void)
{
    unsigned long pointer;

    __asm__ volatile("mrs %0, tpidr_el0" : "=r"(pointer));
    return pointer;
}

static inline bool arch_has_thread_pointer(void)
{
    return arch_thread_pointer() != 0;
}

/* chkfeat clears the bit if the control stack is on. Older processors pass over it. */
static inline int arch_has_shadow_stack(void)
{
    register unsigned long feature __asm__("x16") = 1;

    __asm__ volatile("hint 40" : "+r"(feature));
    return !feature;
}

static inline long arch_full_system_call(long number, __u64 first, __u64 second, __u64 third,
                                         __u64 fourth, __u64 fifth)
{
    register long in_x8 __asm__("x8") = number;
    register __u64 in_x0 __asm__("x0") = first;
    register __u64 in_x1 __asm__("x1") = second;
    register __u64 in_x2 __asm__("x2") = third;
    register __u64 in_x3 __asm__("x3") = fourth;
    register __u64 in_x4 __asm__("x4") = fifth;
    register __u64 in_x5 __asm__("x5") = 0;

    /* The kernel changes x8 when it goes on with an interrupted wait. */
    __asm__ volatile("svc 0"
                     : "+r"(in_x0), "+r"(in_x8)
                     : "r"(in_x1), "r"(in_x2), "r"(in_x3), "r"(in_x4), "r"(in_x5)
                     : "memory");
    return (long)in_x0;
}

static inline long arch_system_call(long number, __u64 first, __u64 second, __u64 third,
                                    __u64 fourth)
{
    return arch_full_system_call(number, first, second, third, fourth, 0);
}

static inline long arch_read_own_memory(__u64 pid, void *copy, __u64 address, __u64 size)
{
    const __u64 here[2] = {(__u64)copy, size};
    const __u64 there[2] = {address, size};

    return arch_full_system_call(__NR_process_vm_readv, pid, (__u64)here, 1, (__u64)there, 1);
}

/* It is the last page of the address space, whose size depends on the kernel. */
static inline bool arch_is_usual_return_probe(__u64 address)
{
    __u64 end = (address | (ARCH_MAX_PAGE_BYTES - 1)) + 1;

    return address % ARCH_MIN_PAGE_BYTES == 0 && address >> 32 && !(end & (end - 1));
}

/* It is the breakpoint of uprobes, `brk 5`. */
static inline bool arch_is_return_probe(__u32 first_bytes)
{
    return first_bytes == 0xd42000a0;
}

static inline void arch_relax(void)
{
    __asm__ volatile("isb" ::: "memory");
}

#if __has_builtin(__builtin_sponentry)
#define ARCH_CALLERS_STACK_POINTER() __builtin_sponentry()
#else
#define ARCH_CALLERS_STACK_POINTER() __builtin_dwarf_cfa()
#endif

#define ARCH_POSITION_IN_CALLER()                                                                  \
    ((struct unwind_position){(__u64)__builtin_return_address(0) - 1,                              \
                              (__u64)ARCH_CALLERS_STACK_POINTER(),                                 \
                              *(__u64 *)__builtin_frame_address(0), 0})

/* The last two are the indexes of the first two preserved registers among the words. */
static inline struct unwind_position arch_caller_position(const unsigned long *return_address,
                                                          const unsigned long *words,
                                                          unsigned first_preserved,
                                                          unsigned second_preserved ARCH_UNUSED)
{
    return (struct unwind_position){*return_address - 1, (__u64)(return_address + 1),
                                    words[first_preserved], 0};
}

static inline struct unwind_position arch_own_position(const unsigned long *words, __u64 pc)
{
    return (struct unwind_position){pc, (__u64)&words[ARCH_WORDS_TO_FUNCTION],
                                    words[arch_preserved_words[0]], words[ARCH_WORD_RETURN]};
}

static inline __u64 arch_frame_pointer(struct unwind_position position)
{
    return position.fp;
}
#endif
