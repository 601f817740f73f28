/* Whose code a generated frame is, judged by the name that its runtime has given it. */
#pragma once

#include "analysis/ownership.h"
#include "profile/profile.h"

enum ownership generated_frame_ownership(const struct profile_frame *frame);
