#include "arch/traps.h"

__attribute__((naked, noinline)) void arch_opens_emulated(void)
{
    __asm__("push %rbp; pop %rbp; ret");
}

__attribute__((naked, noinline)) void arch_opens_stepped(void)
{
    __asm__("test %rdi, %rdi; ret");
}
