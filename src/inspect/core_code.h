/* Finds the programs and libraries that the process in a core file had mapped, by their paths. */
#pragma once

#include "inspect/core_memory.h"
#include "stack/mapped_files.h"

enum {
    CORE_MAX_FILE_NOTES = 16 /* further files that cannot be used are only counted */
};

/*
 * Opens each file that is still the same, and lends it to `memory` if its build id proves that.
 * Each other one gets a note. It also gives their permissions to the mappings that the core has no
 * segment for.
 */
struct mapped_files *core_code_open(struct core_memory *memory, struct proc_maps *maps,
                                    string_list *notes);
