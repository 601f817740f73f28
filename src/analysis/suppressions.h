/* Leaks that the user knows of, in LeakSanitizer's format. A zeroed list is empty. */
#pragma once

#include "base/error.h"
#include "profile/profile.h"

struct suppressions {
    string_list patterns;
};

/* Adds the file's `leak:PATTERN` lines. */
bool suppressions_read(struct suppressions *suppressions, const char *path, struct error *error);
bool suppressions_parse(struct suppressions *suppressions, const char *text, size_t size,
                        struct error *error);
void suppressions_free(struct suppressions *suppressions);

/* Anywhere in `text`, unless anchored with ^ or $; * stands for any characters. */
bool suppression_matches(const char *pattern, const char *text);

/*
 * Marks the sites that have a matching function, file or module in their stack. Their leaks become
 * suppressed, and so does what those alone hold. Lists the patterns that changed nothing.
 */
void suppressions_apply(const struct suppressions *suppressions, struct profile *profile);
