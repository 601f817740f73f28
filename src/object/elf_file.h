/* Reading sections, notes and symbols with libelf, for the files of this folder. */
#pragma once

#include <gelf.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/span.h"

/*
 * Reads with pread: a mapped file that is cut short on disk would raise SIGBUS. NULL if the file is
 * not ELF, or its tables would take more memory than elf_allowance gives it.
 */
Elf *elf_file_open(int descriptor);
Elf *elf_file_open_within(int descriptor, uint64_t allowance);

/* NULL if it is missing or has no content in this file. */
Elf_Scn *elf_file_section(Elf *elf, const char *name);
/* Where that is loaded. It is empty if there is none. */
struct span elf_file_section_extent(Elf *elf, const char *name);
/* In hex, or NULL. The caller frees it. */
char *elf_file_build_id(Elf *elf);
char *build_id_text(const void *bytes, ssize_t length);
/* Whether build_id_text could have made it, so that it is safe in a path or a URL. Takes NULL. */
bool build_id_is_valid(const char *text);

/* The function that the loader will store at `slot`. */
struct slot_function {
    const char *name; /* NULL if there is none, and empty if a resolver chooses it */
    uint64_t address; /* 0 unless this file defines it */
};

struct slot_function elf_file_slot_function(Elf *elf, uint64_t slot);

/* Visits each named function or variable that the file defines, in both symbol tables. */
typedef void symbol_visitor(void *context, const char *name, const GElf_Sym *symbol);
void elf_file_visit_symbols(Elf *elf, symbol_visitor *visitor, void *context);
void elf_file_visit_imports(Elf *elf, symbol_visitor *visitor, void *context);
bool elf_file_imports(Elf *elf, const char *name);

enum slot_use {
    SLOT_OF_CALLS,    /* only the PLT reads it */
    SLOT_OF_ADDRESS,  /* in the global offset table too, where the program may test it */
    SLOT_IN_VARIABLE, /* the program may change it */
};

/* Visits each word that the loader fills for a name. */
typedef void slot_visitor(void *context, uint64_t slot, const char *name, enum slot_use use);
void elf_file_visit_slots(Elf *elf, slot_visitor *visitor, void *context);

/* Whether the name of a library that it is linked with matches the pattern. */
bool elf_file_needs(Elf *elf, const char *pattern);
