/* Records each block of Python's own allocator. A free needs no stack, since it is never judged. */
#pragma once

#include "gate/recorder/system.h"

#pragma GCC visibility push(hidden)

void objects_record_made(void *block, size_t size, const struct unwind_position *caller);
void objects_record_freed(void *block);

#pragma GCC visibility pop
