/* For running code that a target has supplied. */
#pragma once

#include <stdbool.h>

/*
 * From here on the process can map memory, start threads, read files and exec, and nothing else.
 * It can write to no file and no socket. Its memory is limited, in memory files too.
 * Safe between fork and exec.
 */
bool confinement_enter(void);
