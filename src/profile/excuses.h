/* Findings that the names in their stacks show to be no mistake. */
#pragma once

#include "profile/profile.h"

/*
 * libc takes some blocks on first use and keeps them, in whatever scope that happens to be. Such a
 * block has not escaped. And a malloc or free inside an inlined operator is no mismatch.
 */
bool finding_is_excused(const struct profile_frame *frames, const struct profile_finding *finding);
