#include "run/progress_line.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"

enum {
    STEP_MS = 100,
    QUIET_STEPS = 3,
};

static void erase(struct progress *progress)
{
    struct progress_line *line = (struct progress_line *)progress;

    pthread_mutex_lock(&line->lock);
    if (line->shown)
        fputs("\r\033[K", stderr);
    line->shown = false;
    pthread_mutex_unlock(&line->lock);
}

static void *keep_showing(void *argument)
{
    struct progress_line *line = argument;
    char text[80];

    pthread_mutex_lock(&line->lock);
    while (!line->ending) {
        uint64_t next_ns = clock_now_ns() + STEP_MS * MILLISECOND_NS;
        bool busy = progress_describe(&line->progress, text, sizeof(text));

        line->busy_steps = busy ? line->busy_steps + 1 : 0;
        if (line->busy_steps > QUIET_STEPS && !line->muted &&
            tcgetpgrp(STDERR_FILENO) == getpgrp()) {
            fprintf(stderr, "\rmemtrace: %s\033[K", text);
            line->shown = true;
        }
        pthread_cond_clockwait(
            &line->ended, &line->lock, CLOCK_MONOTONIC,
            &(struct timespec){(time_t)(next_ns / SECOND_NS), (long)(next_ns % SECOND_NS)});
    }
    pthread_mutex_unlock(&line->lock);
    return NULL;
}

void progress_line_start(struct progress_line *line)
{
    if (!isatty(STDERR_FILENO) || strcmp(getenv("TERM") ?: "", "dumb") == 0)
        return;
    pthread_mutex_init(&line->lock, NULL);
    pthread_cond_init(&line->ended, NULL);
    line->progress.on_end = erase;
    line->has_thread = pthread_create(&line->thread, NULL, keep_showing, line) == 0;
}

void progress_line_stop(struct progress_line *line)
{
    if (!line->has_thread)
        return;
    pthread_mutex_lock(&line->lock);
    line->ending = true;
    pthread_cond_signal(&line->ended);
    pthread_mutex_unlock(&line->lock);
    pthread_join(line->thread, NULL);
    line->has_thread = false;
}
