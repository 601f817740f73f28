/* The text of a frame's source line. */
#pragma once

#include "profile/profile.h"

/*
 * Without its indentation, and cut to `width` characters. NULL if the file is not at hand, or the
 * target's user could not read it. `is_newer` says that it was written after the module was.
 */
char *source_line_read(const struct file_view *files, const struct profile_frame *frame,
                       size_t width, bool *is_newer);

/*
 * The folder that a CI service's paths start from: the working folder if some source file lies in
 * it, and else that of the run. It may be NULL. The caller frees it.
 */
char *source_root_of(const struct profile *profile);
