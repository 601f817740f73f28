#include "arch/traps.h"

/* gcc has no naked functions here. A library's pages may demand a landing pad, but not these. */
__asm__(".text\n"
        ".balign 4\n"
        ".globl arch_opens_emulated, arch_opens_stepped\n"
        ".hidden arch_opens_emulated, arch_opens_stepped\n"
        "arch_opens_emulated: ret\n"
        "arch_opens_stepped: hint 34\n"
        "    ret\n");
