/* Include arch/gate_support.h instead of this header. It says what each name means. */
#pragma once

#define ARCH_SPLICED_RETURN_MARK 0xf4746d
#define ARCH_SPLICED_RETURN_SHIFT 40

enum {
    ARCH_WORD_RESULT = 0,
    ARCH_WORD_CLIENT_REQUEST = 0, /* points to its number and its arguments */
    ARCH_WORD_SPARE_ARGUMENT = 8, /* the fifth, which no annotation uses */
    ARCH_WORD_RETURN = 17,        /* of the gate itself */
    /* The stack pointer of a diverted function is this many words above the first. */
    ARCH_WORDS_TO_FUNCTION = 18 + 16,

    ARCH_BYTES_ABOVE_THREAD_POINTER = 64 << 10,
};

/* The word at `address` is a call. */
ARCH_INLINE __u64 arch_called_by_return(__u64 address, __u64 word)
{
    return address + 5 + (__s32)(word >> 8);
}

#ifdef __x86_64__
#include <asm/prctl.h>
#include <asm/unistd.h>

/* The indexes of the preserved registers among the saved words, in the order of a site's. */
static const unsigned short arch_preserved_words[ARCH_PRESERVED_REGISTERS] = {3, 5, 12, 13, 14, 15};

static inline unsigned long arch_thread_pointer(void)
{
    unsigned long pointer;

    __asm__ volatile("mov %%fs:0, %0" : "=r"(pointer));
    return pointer;
}

/* Without a shadow stack, this instruction does nothing. */
static inline int arch_has_shadow_stack(void)
{
    unsigned long top = 0;

    __asm__ volatile("rdsspq %0" : "+r"(top));
    return top != 0;
}

static inline long arch_system_call(long number, __u64 first, __u64 second, __u64 third,
                                    __u64 fourth)
{
    register __u64 in_r10 __asm__("r10") = fourth;

    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(first), "S"(second), "d"(third), "r"(in_r10)
                     : "rcx", "r11", "memory");
    return number;
}

static inline long arch_read_own_memory(__u64 pid, void *copy, __u64 address, __u64 size)
{
    const __u64 here[2] = {(__u64)copy, size};
    const __u64 there[2] = {address, size};
    register const __u64 *in_r10 __asm__("r10") = there;
    register __u64 in_r8 __asm__("r8") = 1;
    register __u64 in_r9 __asm__("r9") = 0;
    long result = __NR_process_vm_readv;

    __asm__ volatile("syscall"
                     : "+a"(result)
                     : "D"(pid), "S"(here), "d"(1L), "r"(in_r10), "r"(in_r8), "r"(in_r9)
                     : "rcx", "r11", "memory");
    return result;
}

static inline bool arch_is_usual_return_probe(__u64 address)
{
    return address == 0x7fffffffe000;
}

/* It is a breakpoint, or begins to push the registers that a system call changes. */
static inline bool arch_is_return_probe(__u32 first_bytes)
{
    return (first_bytes & 0xff) == 0xcc || first_bytes == 0x53415150;
}

static inline bool arch_has_thread_pointer(void)
{
    __u64 base = 0;

    arch_system_call(__NR_arch_prctl, ARCH_GET_FS, (__u64)&base, 0, 0);
    return base != 0;
}

static inline void arch_relax(void)
{
    __asm__ volatile("pause" ::: "memory");
}

/* The gate's entry has saved rbx, so no walk from inside the gate needs the present value. */
#define ARCH_POSITION_IN_CALLER()                                                                  \
    ((struct unwind_position){(__u64)__builtin_return_address(0) - 1,                              \
                              (__u64)__builtin_frame_address(0) + 16,                              \
                              *(__u64 *)__builtin_frame_address(0), 0})

/* The last two are the indexes of the first two preserved registers among the words. */
static inline struct unwind_position arch_caller_position(const unsigned long *return_address,
                                                          const unsigned long *words,
                                                          unsigned first_preserved,
                                                          unsigned second_preserved)
{
    return (struct unwind_position){*return_address - 1, (__u64)(return_address + 1),
                                    words[second_preserved], words[first_preserved]};
}

static inline struct unwind_position arch_own_position(const unsigned long *words, __u64 pc)
{
    return (struct unwind_position){pc, (__u64)&words[ARCH_WORDS_TO_FUNCTION],
                                    words[arch_preserved_words[1]], words[arch_preserved_words[0]]};
}

static inline __u64 arch_frame_pointer(struct unwind_position position)
{
    return position.bp;
}
#endif
