/*
 * Running out of file descriptors. A file that cannot be opened then looks like a missing one, and
 * a process like one that has ended. So each such failure is counted, and work that reads many
 * files compares the count before and after.
 */
#pragma once

#include <stdbool.h>

/* Passes on the result of a call that opens something, and leaves errno as it is. */
int shortage_check(int descriptor);

/* Of the calling thread. */
unsigned shortage_count(void);
/* On any thread. */
bool shortage_has_occurred(void);

#define SHORTAGE_WORDS "memtrace ran out of file descriptors; raise `ulimit -n`"
