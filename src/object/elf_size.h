/*
 * What libelf and libdw would allocate for a file. They believe any size that lies within the file,
 * and sections may overlap or be compressed, so the sum is taken before they read.
 */
#pragma once

#include <gelf.h>
#include <stdbool.h>
#include <stdint.h>

/* Call it before elf_begin, which allocates for each section that the header counts. */
bool elf_size_headers_fit(int descriptor, uint64_t allowance);
/* All that is read of a file but its DWARF: symbols, strings, relocations, notes and .eh_frame. */
bool elf_size_tables_fit(Elf *elf, uint64_t allowance);
/* The DWARF once it is inflated. Counting stops as soon as the sum is over `allowance`. */
uint64_t elf_size_of_dwarf(Elf *elf, uint64_t allowance);
/* Whether a section of this name counts towards that. */
bool elf_size_is_dwarf(const char *name);
