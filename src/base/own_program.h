/* memtrace's own file. In the tarball, the process's executable is only the loader beside that. */
#pragma once

#include <stdbool.h>

bool own_program_is_from_tarball(void);
/* The file that has memtrace's code. */
const char *own_program_path(void);
/* The file to run for another memtrace. */
const char *own_program_command(void);
/* Call it first. It leaves the environment as the user gave it. */
void own_program_begin(void);
