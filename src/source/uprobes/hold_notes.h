/* The notes that bpf/hold.bpf.h keeps of the threads that it holds. */
#pragma once

#include "control/holds.h"
#include "source/uprobes/programs.h"

struct hold_notes {
    struct holds interface;
    struct programs *programs;
};

struct hold_notes hold_notes_of(struct programs *programs);
