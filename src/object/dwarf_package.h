/*
 * Reads a .dwp file, which holds the contents of a program's .dwo files. libdw does so only from
 * 0.191 on, so each unit is cut out as a .dwo file of its own, which every version reads.
 */
#pragma once

#include <stdint.h>

#include "object/debug_access.h"

struct dwarf_package;

/* What a skeleton unit says about the unit that was split off from it. */
struct split_unit_key {
    uint64_t id;
    uint16_t version;
    uint8_t offset_size;
};

/* NULL if it cannot be read, and `access` keeps the reason. The descriptor is not needed later. */
struct dwarf_package *dwarf_package_open(struct debug_access *access, const char *path,
                                         int descriptor);
void dwarf_package_close(struct dwarf_package *package);

/* A descriptor of the unit's .dwo file. Otherwise -1, and `access` keeps the reason. */
int dwarf_package_extract(struct dwarf_package *package, struct debug_access *access,
                          const struct split_unit_key *key);
