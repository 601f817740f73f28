/*
 * Decides which files libdw gets to read. Besides the one that it is given, libdw opens .dwo, .dwp
 * and dwz files by itself, at paths that the DWARF names, and it has no hook for that. So memtrace
 * defines libc's open and realpath. libdw's calls of open fail, but for those that seek a split
 * unit.
 */
#pragma once

#include <elfutils/libdw.h>

#include "object/debug_access.h"

/*
 * NULL if `elf` is NULL or has no DWARF. Also if that is damaged or too large, and `access` then
 * keeps the reason.
 */
Dwarf *dwarf_file_open(struct debug_access *access, Elf *elf, int descriptor);

/*
 * In between, this thread cannot open a file with open. Any call of libdw that reads a unit or an
 * attribute belongs there. They do not nest.
 */
void dwarf_file_enter(struct debug_access *access);
void dwarf_file_leave(void);

/*
 * Answers libdw's call of open with a descriptor or -1. libdw maps the file, so it must be a
 * checked copy: its owner could otherwise change it, or cut it short and so kill memtrace with
 * SIGBUS.
 */
typedef int dwarf_supplier(void *context, const char *path);

/* Call these two after dwarf_file_enter. libdw seeks only once for each skeleton. */
bool dwarf_file_find_split(Dwarf_Die *skeleton, Dwarf_Die *split, dwarf_supplier *supply,
                           void *context);
/* A checked copy of a .dwo file in the target's view, or -1. */
int dwarf_file_copy(struct debug_access *access, const char *path);
