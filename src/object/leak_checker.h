/* Recognizes LeakSanitizer, which ptraces its own process and fails if another tracer has it. */
#pragma once

#include "object/object.h"

/* Whether this is a program that has the sanitizer built in, with or without symbols. */
bool leak_checker_is_built_in(const struct object *object);
/* The same for a program, or else whether it is linked with the sanitizer's library. */
bool leak_checker_is_started_by(const struct object *program);
