/* Takes in the descendants that a process already has when the user attaches to it. */
#pragma once

#include "capture/admission.h"

enum {
    OFFSPRING_LIMIT = 512
};

/* The process's notes say how many were left out, and why. */
void offspring_attach(struct admission *admission, uint32_t pid);
