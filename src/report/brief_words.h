/* Figures for the narrow columns of the live view. */
#pragma once

#include <stdbool.h>

#include "base/units.h"

/* At most five characters, as in 37.2M. */
struct formatted words_brief(uint64_t amount, bool is_bytes);
/* Of bytes, with its sign. */
struct formatted words_brief_change(int64_t change, const char *suffix);
