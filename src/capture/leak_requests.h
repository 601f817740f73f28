/*
 * Honours what a program says to LeakSanitizer and to valgrind, and notes what it says that cannot
 * be honoured.
 *
 * A program that works with and without the sanitizer imports its functions weakly, and calls them
 * if the loader has found them. memtrace fills those slots with functions of the gate, before the
 * program's first instruction. It never empties them: a thread may be between its test and its
 * call.
 */
#pragma once

#include "capture/process.h"

/* Whether a gate would let more be honoured. */
bool leak_requests_want_gate(const struct process *process);
/*
 * Call it when the modules have changed, after the choice of a gate. `is_waiting` says that the
 * thread that has loaded them has yet to go on.
 */
void leak_requests_take_modules(struct process *process, bool is_waiting);
