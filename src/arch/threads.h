/* A thread's registers, and where libc puts a thread's own data. */
#pragma once

#include "arch/unwind.h"
#include "base/span.h"

/* As ptrace and core files give them, in the register set NT_PRSTATUS. */
struct general_registers {
    uint64_t words[ARCH_GENERAL_REGISTERS];
};

struct thread_place {
    struct unwind_position position;
    uint64_t thread_pointer;
    bool is_in_call; /* it has entered the kernel by a system call */
    long call;       /* the number of that */
};

struct thread_place arch_thread_place(const struct general_registers *registers);
/*
 * If the registers show a system call that has failed with EINTR, changes them so that the kernel
 * makes the call again, and returns true.
 */
bool arch_restart_interrupted_call(struct general_registers *registers);
/*
 * If the kernel would go on with an interrupted call by restart_syscall, changes the registers so
 * that the call itself is made again, and returns true. Its timeout may then begin anew.
 */
bool arch_avoid_restart_call(struct general_registers *registers);
/* Gives a thread the registers that the spliced gate has saved in `words`, and this place. */
void arch_leave_gate(struct general_registers *registers, const uint64_t *words, uint64_t pc,
                     uint64_t sp);
/* The number of the register set that has the vector registers. */
extern const unsigned arch_vector_register_set;

enum {
    ARCH_MAX_VECTOR_WORDS = 2048 /* that are read of that set */
};

/* `status` is the text of the thread's file of that name in /proc. */
bool arch_shows_shadow_stack(const char *status);

/* The address of the control block, which is libc's own record of a thread. */
uint64_t arch_control_block(uint64_t thread_pointer);
/* Whether these three or more words, which lie at `address`, begin a control block of glibc. */
bool arch_is_control_block(const uint64_t *words, uint64_t address);
/* The control block together with `variable_bytes` of thread-local variables. */
struct span arch_thread_storage(uint64_t thread_pointer, uint64_t variable_bytes);
