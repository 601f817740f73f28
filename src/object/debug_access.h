/* Opens the debug files that one object names, and keeps the reason why one was not read. */
#pragma once

#include "base/file_view.h"

/* The caller sets `files`, and zeroes the rest. */
struct debug_access {
    const struct file_view *files;
    uint64_t libdw_bytes; /* the memory of the files that libdw has asked for by itself */
    char *refusal;
};

/* Gives a file that may be read whole, or -1. */
int debug_access_open(struct debug_access *access, const char *path);

/* Keeps the reason, unless there is one already. `cause` is an errno value of file_view.h. */
void debug_access_refuse(struct debug_access *access, const char *path, int cause);
/* The reason as a sentence, or NULL. The caller frees it. */
char *debug_access_take_refusal(struct debug_access *access);

void debug_access_free(struct debug_access *access);
