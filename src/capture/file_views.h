/*
 * The root folders and users of a run's processes. Processes that have the same ones share a view.
 * A zeroed list is empty.
 */
#pragma once

#include "base/file_view.h"

struct known_view {
    const struct file_view *view;
    uint64_t used_ns;
    bool is_foreign; /* its root is another than memtrace's own */
};

typedef VECTOR(struct known_view) file_views;

/* The process's view, which the caller drops, or NULL if the process is gone. */
const struct file_view *file_views_obtain(file_views *views, uint32_t pid);
struct known_view *file_views_find(const file_views *views, const struct file_view *view);
void file_views_free(file_views *views);
