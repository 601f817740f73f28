/* Applies --only and --skip to a profile, and works out which of them a user may be lacking. */
#pragma once

#include "analysis/coverage.h"
#include "model/program_choice.h"

/*
 * Leaves out the processes that are not chosen. If a pattern of --only matches none, or none is
 * left, it sets `lacks_chosen` and adds a note, which leaves every condition undecided.
 */
void programs_apply(const struct program_choice *choice, struct profile *profile);

bool programs_is_of_system(const struct profile_process *process);

/*
 * The option that takes the user's own programs and none of the system's, quoted for a shell. NULL
 * if there is none. The caller frees it.
 */
char *programs_suggest_option(const struct profile *profile);

/* The options that leave these programs out, quoted for a shell. The caller frees it. */
char *programs_suggest_skipping(const string_list *names);

/* The names of the first few of those that were left out. The caller frees it. */
char *programs_describe_unchosen(const struct profile *profile);
