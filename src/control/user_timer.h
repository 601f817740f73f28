/* Brings a ptraced thread to a tracee stop at a moment when it is in no system call. */
#pragma once

#include "proc/procfs.h"

/* One that means nothing to the thread, or 0. control/holds.h uses the same three. */
int user_timer_signal(const struct proc_status *status);
/* Sends the signal once, when the thread runs in user mode. Returns the timer's descriptor, or -1.
 */
int user_timer_start(uint32_t tid, int signal);
