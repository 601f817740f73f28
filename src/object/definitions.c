#include "object/definitions.h"

#include "object/elf_file.h"

void definitions_want(struct definitions *definitions, const char *prefix, const char *name)
{
    AUTO_FREE char *whole = name ? string_format("%s%s", prefix ? prefix : "", name) : NULL;

    if (whole &&
        interner_add(&definitions->names, whole, strlen(whole)) == definitions->symbols.count)
        vector_push(&definitions->symbols, (GElf_Sym){0});
}

static void note_definition(void *context, const char *name, const GElf_Sym *symbol)
{
    struct definitions *definitions = context;
    uint32_t index = interner_find(&definitions->names, name, strlen(name));

    if (index == INTERNER_ABSENT)
        return;
    /* A static function of the same name must not displace the public one. */
    GElf_Sym *known = &definitions->symbols.items[index];
    if (!known->st_value || GELF_ST_BIND(symbol->st_info) != STB_LOCAL)
        *known = *symbol;
}

void definitions_read(struct definitions *definitions, Elf *elf)
{
    elf_file_visit_symbols(elf, note_definition, definitions);
}

void definitions_drop(struct definitions *definitions, struct span addresses)
{
    VECTOR_FOR_EACH(symbol, &definitions->symbols) {
        if (span_holds(addresses, symbol->st_value))
            *symbol = (GElf_Sym){0};
    }
}

static struct span extent(const GElf_Sym *symbol)
{
    return (struct span){symbol->st_value, symbol->st_value + symbol->st_size};
}

struct span definitions_find(const struct definitions *definitions, const char *prefix,
                             const char *name)
{
    AUTO_FREE char *whole = name ? string_format("%s%s", prefix ? prefix : "", name) : NULL;
    uint32_t index =
        whole ? interner_find(&definitions->names, whole, strlen(whole)) : INTERNER_ABSENT;

    return index == INTERNER_ABSENT ? (struct span){0} : extent(&definitions->symbols.items[index]);
}

bool definitions_is_public(const struct definitions *definitions, const char *name)
{
    uint32_t index = interner_find(&definitions->names, name, strlen(name));
    const GElf_Sym *symbol = index == INTERNER_ABSENT ? NULL : &definitions->symbols.items[index];

    return symbol && symbol->st_value && GELF_ST_BIND(symbol->st_info) != STB_LOCAL;
}

struct span definitions_at(const struct definitions *definitions, uint64_t address)
{
    VECTOR_FOR_EACH(symbol, &definitions->symbols) {
        if (symbol->st_value == address)
            return extent(symbol);
    }
    return (struct span){address, address};
}

void definitions_free(struct definitions *definitions)
{
    interner_free(&definitions->names);
    vector_free(&definitions->symbols);
}
