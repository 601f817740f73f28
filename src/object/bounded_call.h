/*
 * Runs a library's function on hostile input, where the library sets no bound to its time or its
 * stack. The function may be abandoned at any instruction, so it must hold no lock.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef void bounded_work(void *context);

/*
 * Returns whether `work` has come to its end. With `stack_bytes` it gets a stack of that size, and
 * with 0 the caller's.
 */
bool bounded_call(bounded_work *work, void *context, size_t stack_bytes);

/* Within `work`: abandons it. */
_Noreturn void bounded_call_give_up(void);
/*
 * Within `work`: abandons it if its time is up. Only work that has not come here for a further
 * whole period is cut off where it stands, so what follows closely on this call may use malloc.
 */
void bounded_call_check(void);
