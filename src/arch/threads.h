/*
 * A thread's registers, and where libc puts a thread's own data. The port's header adds these:
 *
 * - ARCH_STATUS_WORDS is the length of the register set NT_PRSTATUS, and ARCH_GENERAL_REGISTERS
 *   that of struct general_registers. If the thread pointer is not among the first,
 *   ARCH_THREAD_POINTER_SET is its set, and it follows them.
 * - Where the registers do not show a system call, ARCH_CALL_NUMBER_SET is the set with its number.
 *   The kernel has then wound an interrupted call back before the thread stops.
 * - ARCH_VECTOR_SET has the vector registers. ARCH_FRAGILE_SETS lists those that a system call
 *   does not keep.
 * - The ARCH_GLIBC_ and ARCH_MUSL_ names are offsets in libc's record of a thread.
 * - A thread's record lies less than ARCH_RECORD_REACH below the top of its stack, and as a rule
 *   less than ARCH_USUAL_RECORD_REACH. ARCH_RECORD_ALIGNMENT is for arch_is_control_block.
 */
#pragma once

#include <elf.h>

#include "arch/machine_code.h"
#include "arch/unwind.h"
#include "base/span.h"

#include ARCH_HEADER(threads.h)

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
/* Where there is an ARCH_CALL_NUMBER_SET, the four bytes before pc and at pc tell of a call. */
void arch_note_call(struct general_registers *registers, uint64_t code);

/*
 * If the registers show a system call that has failed with EINTR, changes them so that the call is
 * made again, and returns true. The first argument is needed where its register has the result.
 */
bool arch_restart_interrupted_call(struct general_registers *registers, uint64_t first_argument);
/*
 * Makes a call that has been wound back fail with EINTR, if no signal handler lets such a call go
 * on, and returns true. This is only needed where there is an ARCH_CALL_NUMBER_SET.
 */
bool arch_fail_interrupted_call(struct general_registers *registers);
/*
 * If the kernel would go on with an interrupted call by restart_syscall, changes the registers so
 * that the call itself is made again, and returns true. Its timeout may then begin anew. Where
 * there is an ARCH_CALL_NUMBER_SET, the call fails with EINTR instead.
 */
bool arch_avoid_restart_call(struct general_registers *registers);
/* Gives a thread the registers that the spliced gate has saved in `words`, and this place. */
void arch_leave_gate(struct general_registers *registers, const uint64_t *words, uint64_t pc,
                     uint64_t sp);

enum {
    ARCH_MAX_VECTOR_WORDS = 2048 /* that are read of a set */
};

/* Moves the words that a function must preserve to the start of the set, and counts them. */
size_t arch_keep_preserved_vectors(uint64_t *words, size_t count);
/* Whether a system call would change anything in these words of one of ARCH_FRAGILE_SETS. */
bool arch_has_fragile_values(const uint64_t *words, size_t count);
/* Whether any of these instructions may use the registers of those sets. */
bool arch_uses_fragile_values(const uint8_t *code, size_t size);

/* `status` is the text of the thread's file of that name in /proc. */
bool arch_shows_shadow_stack(const char *status);

/*
 * How far libc's record of a thread lies below the thread pointer, or -1 if that is not known.
 * `pthread_self` is where this code has that function, or 0.
 */
int arch_record_distance(struct machine_code code, uint64_t pthread_self);
/* Whether these three words, which lie at `address`, are the mark near the start of glibc's record.
 */
bool arch_is_control_block(const uint64_t *words, uint64_t address);
/* The record together with `variable_bytes` of thread-local variables. */
struct span arch_thread_storage(uint64_t thread_pointer, uint64_t variable_bytes);
