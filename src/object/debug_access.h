/* Opens the debug files that one object names, and keeps the reason why one was not read. */
#pragma once

#include "base/file_view.h"

/* The caller sets `files`, and zeroes the rest. */
struct debug_access {
    const struct file_view *files;
    uint64_t split_bytes; /* the memory of the .dwo and .dwp files */
    char *refusal;
};

/* Gives a file that may be read whole, or -1. */
int debug_access_open(struct debug_access *access, const char *path);

/*
 * Whether this much memory may go to a .dwo or .dwp file. Every unit may name the same large file,
 * so the files of one object share a limit.
 */
bool debug_access_charge(struct debug_access *access, const char *path, uint64_t bytes,
                         uint64_t allowance);

/*
 * These keep the reason, unless there is one already. `cause` is an errno value of file_view.h,
 * EBADMSG for content that cannot be read, or ENOBUFS for a copy in memory that could not be made.
 */
void debug_access_refuse(struct debug_access *access, const char *path, int cause);
void debug_access_explain(struct debug_access *access, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
/* The reason as a sentence, or NULL. The caller frees it. */
char *debug_access_take_refusal(struct debug_access *access);

void debug_access_free(struct debug_access *access);
