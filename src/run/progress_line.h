/* Shows a task that takes a while on the last line of the terminal, and removes it afterwards. */
#pragma once

#include <pthread.h>

#include "base/progress.h"

struct progress_line {
    struct progress progress;
    _Atomic bool muted; /* while something else has the terminal */
    bool ending;
    bool has_thread;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t ended;
    unsigned busy_steps;
    bool shown;
};

/* Shows nothing unless stderr is a terminal. */
void progress_line_start(struct progress_line *line);
/* Also takes one that is zeroed. */
void progress_line_stop(struct progress_line *line);
