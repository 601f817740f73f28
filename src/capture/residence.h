/* Tells the sink what the kernel says of a process's memory, and when it may take a closer look. */
#pragma once

#include "capture/process.h"

/* Sends a reading. Once memory grows with no call behind it, this also begins to sample faults. */
void residence_sample(struct process *process);
void residence_offer_look(struct process *process, enum look_occasion occasion);
