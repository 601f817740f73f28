/*
 * Decides which files libdw gets to read. Besides the one that it is given, libdw opens .dwo, .dwp
 * and dwz files by itself, at paths that the DWARF names, and it has no hook for that. So memtrace
 * defines libc's open and realpath, and answers libdw's calls from the target's view.
 */
#pragma once

#include <elfutils/libdw.h>

#include "object/debug_access.h"

/* NULL if `elf` is NULL, or its DWARF is missing, unsafe to read or too large. */
Dwarf *dwarf_file_open(struct debug_access *access, Elf *elf, int descriptor);

/*
 * In between, each file that this thread opens goes through `access`. Any call of libdw that reads
 * a unit or an attribute belongs there, and nothing else that opens files does. They do not nest.
 */
void dwarf_file_enter(struct debug_access *access);
void dwarf_file_leave(void);
