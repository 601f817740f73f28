/*
 * Follows references between DWARF entries. libdw 0.188 takes a reference into a supplementary file
 * for one into the same file, and so arrives at some other entry. Its functions that follow
 * references, such as dwarf_diename and dwarf_attr_integrate, must therefore not be used on entries
 * that can have one.
 */
#pragma once

#include <elfutils/libdw.h>
#include <stdbool.h>

/* The end of the chain of abstract origins and specifications that starts at `die`. */
Dwarf_Die dwarf_reference_declaration(Dwarf_Die die);
/* The first value of a string attribute along that chain, or NULL. */
const char *dwarf_reference_string(Dwarf_Die die, unsigned name);
