/* Finds separate debug files, by build id and by .gnu_debuglink, as gdb does. */
#pragma once

#include <elfutils/libdw.h>

#include "object/debuginfod.h"
#include "object/object.h"

/* Both return a descriptor of a file that is proven to match, or -1. `server` may be NULL. */
int debug_file_open(const struct object *object, Elf *elf, struct debuginfod *server);
/* The file into which dwz has moved what several debug files share. */
int debug_file_open_shared(const struct object *object, Dwarf *dwarf, struct debuginfod *server);
