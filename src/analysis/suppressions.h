/* Excuses the leaks and the findings that the user knows of. */
#pragma once

#include "analysis/suppression_files.h"

/* Anywhere in `text`, unless anchored with ^ or $; * stands for any characters. */
bool suppression_matches(const char *pattern, const char *text);

/*
 * The leaks of a site that matches become suppressed, and so does what those alone hold. A finding
 * that matches is only counted. A program's own suppressions apply too, to its processes. The
 * patterns that have changed nothing are listed.
 */
void suppressions_apply(const struct suppressions *suppressions, struct profile *profile);
