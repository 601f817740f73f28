/* What a user can do when ptrace is refused. */
#pragma once

#include <stdbool.h>

/* Returns the advice for Yama if that is the cause, and else `otherwise`. */
const char *ptrace_advice(bool is_of_child, const char *otherwise);
