/* An object's symbols by address. Names point into the ELF files. A zeroed table is empty. */
#pragma once

#include <gelf.h>
#include <stdint.h>

#include "base/vector.h"

struct symbol {
    uint64_t address;
    uint64_t size;
    const char *name;
    uint32_t rank; /* among aliases, the lowest is the best known */
};

struct symbol_table {
    VECTOR(struct symbol) symbols;
};

/* `debug_file` may be NULL. */
void symbol_table_read(struct symbol_table *table, Elf *elf, Elf *debug_file);
/* Only a symbol that covers the address: the nearest one would be a guess. */
const struct symbol *symbol_table_find(const struct symbol_table *table, uint64_t address);
void symbol_table_free(struct symbol_table *table);
