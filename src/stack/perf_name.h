/* The forms in which runtimes name their code in a perf map. */
#pragma once

#include "stack/stack_store.h"

/*
 * Splits a name into function, file and line, as far as it has them, and drops what only says how
 * the code was compiled. The line is where the function begins. The result points into `text`,
 * which is changed.
 */
struct frame_name perf_name_split(char *text);
