/* The registers of a thread that is in a tracee stop. Its tracer must be the caller. */
#pragma once

#include "arch/threads.h"

bool registers_read(uint32_t tid, struct general_registers *registers);
bool registers_write(uint32_t tid, const struct general_registers *registers);
/* Returns how many words it has read, of at most ARCH_MAX_VECTOR_WORDS. */
size_t registers_read_set(uint32_t tid, unsigned set, uint64_t *words);
/* Whether a system call that the thread made now would change any but its general registers. */
bool registers_are_fragile(uint32_t tid);
/* Whether it will run a signal's handler as soon as it is resumed. */
bool registers_is_handler_due(uint32_t tid);

/*
 * If the thread has stopped with its system call failing with EINTR, has the call start again. So
 * it does if the kernel's way to go on with the call could offend a seccomp filter.
 *
 * `was_waiting` says that it has been seen asleep in a call since it was last resumed. Some
 * processors' registers look the same after a signal handler has returned, and there nothing is
 * done without that.
 */
void registers_hide_interruption(uint32_t tid, bool was_waiting);
/* False if going on with this call, once interrupted, would take one that its filter forbids. */
bool registers_can_hide_interruption(uint32_t tid, long call);
