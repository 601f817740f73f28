/* Joins the profiles of several runs into one, as the daemon needs. */
#pragma once

#include "profile/profile.h"

/*
 * Copies all of `part` but its graphs, and shares nothing with it. The clock of `part` began
 * `shift_ns` later than that of `profile`.
 */
void profile_append(struct profile *profile, const struct profile *part, uint64_t shift_ns);
