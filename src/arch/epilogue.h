/* Unwind rules for code without call frame information, such as musl's, read off its epilogues. */
#pragma once

#include "arch/machine_code.h"
#include "arch/unwind.h"

/* libc's exit and pthread_exit, or 0. The outermost frames call these, and have no epilogue. */
struct exit_functions {
    uint64_t process;
    uint64_t thread;
};

/* Its kind is UNWIND_CUT if no path from `address` to a return could be followed. */
union unwind_rule epilogue_rule(struct machine_code code, struct exit_functions exits,
                                uint64_t address);
