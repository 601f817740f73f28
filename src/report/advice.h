/* What to do about a process's resident memory. docs/resident.md has each remedy at length. */
#pragma once

#include "profile/profile.h"

enum {
    ADVICE_MAX_LINES = 2
};

/* The sentences that fit, first the one about the most memory. The caller frees them. */
string_list advice_for(const struct profile_process *process);
