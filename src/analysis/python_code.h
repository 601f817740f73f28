/* Whose code a frame of a Python program is, by where its file is installed. */
#pragma once

#include "analysis/ownership.h"
#include "profile/profile.h"

/* Whether a native frame is in the interpreter, in one of its modules, or in a package's. */
bool python_code_is_installed(const struct profile_frame *frame);
/* For such a frame, or for one of Python code. */
enum ownership python_code_ownership(const struct profile_frame *frame);
/* Whether the site's objects are of a type that Python keeps when freed, and hands out unseen. */
bool python_code_may_reuse(const struct profile_site *site);
