/* Finds separate debug files, by build id and by .gnu_debuglink, as gdb does. */
#pragma once

#include <elfutils/libdw.h>

#include "object/debug_access.h"
#include "object/debug_sources.h"
#include "object/debug_supplement.h"
#include "object/object.h"

/* The search for the debug files of one object. */
struct debug_search {
    const struct object *object;
    struct debug_sources sources;
    struct debug_access access;
    char *own_path; /* of a file that was found in a folder of memtrace's own, or NULL */
};

struct debug_search debug_search_start(const struct object *object, struct debug_sources sources);
void debug_search_free(struct debug_search *search);

/* These return a descriptor of a file that is proven to match, or -1. */
int debug_search_separate(struct debug_search *search, Elf *elf);
/* `from` is the descriptor of the file that names the supplement. */
int debug_search_supplement(struct debug_search *search, const struct debug_supplement *supplement,
                            int from);
/* A whole search for the separate file alone. */
int debug_file_open(const struct object *object, Elf *elf, const struct debug_folders *folders);
/* The same for a module of which only a valid build id is known. */
int debug_file_open_by_id(const struct debug_sources *sources, const char *build_id);

/*
 * The .dwp file for the skeleton units in `from`, or -1. Only the id of each unit can prove that it
 * matches. The caller frees `path`.
 */
int debug_search_package(struct debug_search *search, int from, char **path);
