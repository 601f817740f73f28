/* The general registers of a thread that is in a tracee stop. Its tracer must be the caller. */
#pragma once

#include "arch/threads.h"

bool registers_read(uint32_t tid, struct general_registers *registers);
bool registers_write(uint32_t tid, const struct general_registers *registers);
/*
 * If the thread has stopped with its system call failing with EINTR, has the call start again. So
 * it does if the kernel's way to go on with the call could offend a seccomp filter.
 */
void registers_hide_interruption(uint32_t tid);
