/* The command line of the process in a core file. */
#pragma once

#include "inspect/core_memory.h"

/*
 * It is read from the stack. Failing that it comes from the core's notes, which have at most 80
 * bytes of it and do not tell a space within a word from one between words.
 */
string_list core_command_read(const struct core_memory *memory);
