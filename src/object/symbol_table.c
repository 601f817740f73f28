#include "object/symbol_table.h"

#include <sys/param.h>

#include "object/elf_file.h"

/* Prefers strdup to __strdup, and both to the local __GI___strdup. */
static uint32_t rank(const char *name, const GElf_Sym *symbol)
{
    uint32_t is_local = GELF_ST_BIND(symbol->st_info) == STB_LOCAL;

    return is_local << 24 | (uint32_t)MIN(strspn(name, "_"), 255U) << 16 |
           (uint32_t)MIN(strcspn(name, "@"), 65535U);
}

static void add_symbol(void *context, const char *name, const GElf_Sym *symbol)
{
    struct symbol_table *table = context;

    if (symbol->st_size)
        vector_push(&table->symbols,
                    (struct symbol){symbol->st_value, symbol->st_size, name, rank(name, symbol)});
}

static int compare_symbols(const void *left, const void *right)
{
    const struct symbol *a = left;
    const struct symbol *b = right;

    return ORDER(a->address, b->address) ?: ORDER(a->rank, b->rank) ?: strcmp(a->name, b->name);
}

void symbol_table_read(struct symbol_table *table, Elf *elf, Elf *debug_file)
{
    size_t kept = 0;

    elf_file_visit_symbols(elf, add_symbol, table);
    elf_file_visit_symbols(debug_file, add_symbol, table);
    vector_sort(&table->symbols, compare_symbols);
    VECTOR_FOR_EACH(symbol, &table->symbols) {
        if (!kept || table->symbols.items[kept - 1].address != symbol->address)
            table->symbols.items[kept++] = *symbol;
    }
    table->symbols.count = kept;
}

const struct symbol *symbol_table_find(const struct symbol_table *table, uint64_t address)
{
    const struct symbol *symbol = vector_floor(&table->symbols, address, address);

    return symbol && address - symbol->address < symbol->size ? symbol : NULL;
}

void symbol_table_free(struct symbol_table *table)
{
    vector_free(&table->symbols);
}
