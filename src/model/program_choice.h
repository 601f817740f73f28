/* --only and --skip: which programs of a tree count. A zeroed choice takes all. */
#pragma once

#include "base/vector.h"

struct program_choice {
    string_list only; /* shell patterns */
    string_list skip;
};

/* What a pattern may match. Any of these may be NULL. */
struct program_names {
    const char *executable; /* an absolute path */
    const char *started_as; /* its first argument, since many are started by a link */
    /* The working folders that its path may be given from. */
    const char *folders[2];
};

bool program_matches(const char *pattern, const struct program_names *names);
bool program_choice_takes(const struct program_choice *choice, const struct program_names *names);
void program_choice_free(struct program_choice *choice);

static inline bool program_choice_is_made(const struct program_choice *choice)
{
    return choice && (choice->only.count || choice->skip.count);
}

enum {
    MAX_UNCHOSEN_PROGRAMS = 1024 /* that are listed */
};
