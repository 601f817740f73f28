/* Include arch/gate_support.h instead of this header. It says what each name means. */
#pragma once

#define ARCH_SPLICED_RETURN_MARK 0xf4746d
#define ARCH_SPLICED_RETURN_SHIFT 40

#ifdef __x86_64__
static inline unsigned long arch_thread_pointer(void)
{
    unsigned long pointer;

    __asm__("mov %%fs:0, %0" : "=r"(pointer));
    return pointer;
}

/* Without a shadow stack, this instruction does nothing. */
static inline int arch_has_shadow_stack(void)
{
    unsigned long top = 0;

    __asm__ volatile("rdsspq %0" : "+r"(top));
    return top != 0;
}
#endif
