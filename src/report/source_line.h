/* The text of a frame's source line. */
#pragma once

#include "profile/profile.h"

/*
 * Without its indentation, and cut to `width` characters. NULL if the file is not at hand, or the
 * target's user could not read it. `is_newer` says that it was written after the module was.
 */
char *source_line_read(const struct file_view *files, const struct profile_frame *frame,
                       size_t width, bool *is_newer);
