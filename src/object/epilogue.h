/* Unwind rules for code without call frame information, such as musl's, read off its epilogues. */
#pragma once

#include "arch/unwind.h"
#include "object/object.h"

/* Its kind is UNWIND_CUT if no path from `address` to a return could be followed. */
union unwind_rule epilogue_rule(struct object *object, uint64_t address);
