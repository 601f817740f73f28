#include "base/progress.h"

#include <stdio.h>

bool progress_describe(const struct progress *progress, char *text, size_t size)
{
    const char *task = progress->task;
    uint64_t total = progress->total;
    uint64_t done = progress->done;

    if (task && total && done <= total)
        snprintf(text, size, "%s... %u%%", task, (unsigned)((double)done / (double)total * 100));
    else if (task)
        snprintf(text, size, "%s...", task);
    return task != NULL;
}
