/*
 * With -gsplit-dwarf, an object keeps only a skeleton of each unit, with its lines. This finds the
 * rest: in the object's .dwp package, or else in the .dwo file that the skeleton names.
 */
#pragma once

#include "object/debug_file.h"
#include "object/dwarf_package.h"

/* The caller sets the first two, and zeroes the rest. */
struct split_units {
    struct debug_search *search;
    int skeleton_descriptor; /* of the file with the skeletons */
    bool has_sought_package;
    struct dwarf_package *package;
    char *package_refusal;
};

/*
 * The root of the unit that has the functions of `root`, which is `root` itself unless that is a
 * skeleton. If the rest of a skeleton cannot be read, the search's access keeps the reason. Call it
 * between dwarf_file_enter and dwarf_file_leave.
 */
Dwarf_Die split_units_complete(struct split_units *units, Dwarf_Die *root);
void split_units_free(struct split_units *units);
