/*
 * The debug files in the folders that the user has given, by build id. The folders are searched
 * once, with memtrace's own rights. Nothing changes after that, so any thread may look files up.
 */
#pragma once

#include "base/error.h"
#include "base/progress.h"
#include "base/vector.h"

enum {
    DEBUG_FOLDER_MAX_ENTRIES = 100000 /* in one folder and all below it */
};

/* What a file has to name addresses with, from the least to the most. */
enum debug_content {
    DEBUG_CONTENT_NONE,
    DEBUG_CONTENT_SYMBOLS,
    DEBUG_CONTENT_DWARF,
};

struct debug_folders;

struct debug_folders *debug_folders_search(const string_list *paths, struct progress *progress,
                                           struct error *error);
void debug_folders_destroy(struct debug_folders *folders);

/* A sentence for each way in which the search of a folder fell short. */
const string_list *debug_folders_warnings(const struct debug_folders *folders);

/*
 * The best file that has this id and at least this content, or -1. `id` is a build id or the
 * checksum of a supplementary file, in hex. `folders` may be NULL.
 */
int debug_folders_open(const struct debug_folders *folders, const char *id,
                       enum debug_content least);
