/* The processes that run on after a launched command has ended. */
#pragma once

#include "capture/roster.h"

/* The caller sets `command_pid`, and zeroes the rest. */
struct stragglers {
    uint32_t command_pid; /* 0 if nothing was launched */
    uint64_t since_ns;    /* when the command was first seen to be gone */
    bool are_named;
};

bool stragglers_are_all_that_is_left(const struct stragglers *stragglers,
                                     const struct roster *roster);
/* Tells the user which ones the run waits for, once that has lasted a second. */
void stragglers_check(struct stragglers *stragglers, const struct roster *roster);
