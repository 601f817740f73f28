/* Closes the record of a process: how it has ended, and whether it has a scan that counts. */
#pragma once

#include "capture/roster.h"

/* Tells the sink, and frees the process. `number` is the exit code or the signal. */
void ending_close(struct roster *roster, struct process *process, enum ending ending, int number,
                  uint64_t time_ns);
