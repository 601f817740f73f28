/* Finds separate debug files, by build id and by .gnu_debuglink, as gdb does. */
#pragma once

#include <elfutils/libdw.h>

#include "object/debug_access.h"
#include "object/debug_supplement.h"
#include "object/debuginfod.h"
#include "object/object.h"

/* The search for the debug files of one object. */
struct debug_search {
    const struct object *object;
    struct debuginfod *server; /* may be NULL */
    struct debug_access access;
    char *own_path; /* of a file that was found in memtrace's own debug folder, or NULL */
};

struct debug_search debug_search_start(const struct object *object, struct debuginfod *server);
void debug_search_free(struct debug_search *search);

/* These return a descriptor of a file that is proven to match, or -1. */
int debug_search_separate(struct debug_search *search, Elf *elf);
/* `from` is the descriptor of the file that names the supplement. */
int debug_search_supplement(struct debug_search *search, const struct debug_supplement *supplement,
                            int from);
/* A whole search for the separate file alone. */
int debug_file_open(const struct object *object, Elf *elf, struct debuginfod *server);

/*
 * The .dwp file for the skeleton units in `from`, or -1. Only the id of each unit can prove that it
 * matches. The caller frees `path`.
 */
int debug_search_package(struct debug_search *search, int from, char **path);
