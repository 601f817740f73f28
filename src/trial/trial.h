/* What the program that tries out a libc does, for the command that judges its trace. */
#pragma once

enum {
    TRIAL_THREADS = 3, /* at one time */
    TRIAL_STACK_BYTES = 1 << 20,
    TRIAL_LOST_BYTES_PER_THREAD = 1000,
};
