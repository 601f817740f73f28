/* Finds separate debug files, by build id and by .gnu_debuglink, as gdb does. */
#pragma once

#include <elfutils/libdw.h>

#include "object/debug_access.h"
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
/* The file into which dwz has moved what several debug files share. */
int debug_search_shared(struct debug_search *search, Dwarf *dwarf);
/* A whole search for the separate file alone. */
int debug_file_open(const struct object *object, Elf *elf, struct debuginfod *server);
