/*
 * MiniDebugInfo: the symbols that stripping took from a file, which Fedora and RHEL put back as a
 * compressed ELF file in the section .gnu_debugdata. It leaves out the symbols of .dynsym.
 */
#pragma once

#include <gelf.h>

#include "object/debug_access.h"

/*
 * A file for elf_file_visit_symbols, which the caller ends with elf_end. NULL if `elf` is NULL or
 * has no such section, or if that cannot be read. `access`, unless NULL, then keeps the reason.
 */
Elf *mini_debug_open(struct debug_access *access, Elf *elf, int descriptor);
