/* How far a long task has come. One thread works, and another may show it. NULL shows nothing. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct progress {
    const char *_Atomic task; /* a literal, or NULL between tasks */
    _Atomic uint64_t done;
    _Atomic uint64_t total; /* 0 if unknown */
    /* Called by the worker, so that the display is gone before anything else is printed. */
    void (*on_end)(struct progress *progress);
};

static inline void progress_begin(struct progress *progress, const char *task, uint64_t total)
{
    if (!progress)
        return;
    progress->done = 0;
    progress->total = total;
    progress->task = task;
}

static inline void progress_reach(struct progress *progress, uint64_t done)
{
    if (progress)
        progress->done = done;
}

static inline void progress_end(struct progress *progress)
{
    if (!progress)
        return;
    progress->task = NULL;
    if (progress->on_end)
        progress->on_end(progress);
}

/* "task... 42%". Returns false between tasks. */
bool progress_describe(const struct progress *progress, char *text, size_t size);
