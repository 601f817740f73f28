/*
 * Finds the function, inlined calls and line at an address. libdw's own look-ups need
 * .debug_aranges, which clang does not write, and walk a whole unit for each address.
 *
 * libdw may open further files here, so call these between dwarf_file_enter and dwarf_file_leave.
 */
#pragma once

#include <elfutils/libdw.h>

#include "base/interner.h"
#include "object/split_units.h"
#include "object/symbolizer.h"

struct dwarf_index;

struct dwarf_index *dwarf_index_create(Dwarf *dwarf, struct split_units *split,
                                       struct interner *strings);
void dwarf_index_destroy(struct dwarf_index *index);

/* Appends the frames at `address`, innermost first, or none if DWARF does not cover it. */
void dwarf_index_resolve(struct dwarf_index *index, uint64_t address, source_frames *frames);
