/* Notes what memtrace cannot see in a process, by the files that the process has loaded. */
#pragma once

#include "capture/process.h"

void blind_spots_note(struct process *process, struct object *object);
/* `program` is the file that it has just begun to run. */
void blind_spots_note_privileges(struct process *process, int program);
