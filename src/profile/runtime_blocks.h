/* The blocks that libc takes on first use and keeps, in whatever scope that happens to be. */
#pragma once

#include "profile/profile.h"

/* Whether libc keeps a block from this stack for itself. Such a block has not escaped its scope. */
bool stack_is_kept_by_runtime(const struct profile_frame *frames,
                              const struct profile_stack *stack);
