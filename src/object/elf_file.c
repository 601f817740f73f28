#include "object/elf_file.h"

#include <elfutils/libdwelf.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/text.h"
#include "object/elf_allowance.h"
#include "object/elf_size.h"

enum {
    MAX_BUILD_ID_BYTES = 64
};

Elf *elf_file_open_within(int descriptor, uint64_t allowance)
{
    if (descriptor < 0 || elf_version(EV_CURRENT) == EV_NONE ||
        !elf_size_headers_fit(descriptor, allowance))
        return NULL;

    Elf *elf = elf_begin(descriptor, ELF_C_READ, NULL);
    if (elf && (elf_kind(elf) != ELF_K_ELF || !elf_size_tables_fit(elf, allowance))) {
        elf_end(elf);
        return NULL;
    }
    return elf;
}

Elf *elf_file_open(int descriptor)
{
    return elf_file_open_within(descriptor, elf_allowance(descriptor));
}

Elf_Scn *elf_file_section(Elf *elf, const char *name)
{
    size_t names;

    if (!elf || elf_getshdrstrndx(elf, &names) != 0)
        return NULL;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        const char *found =
            gelf_getshdr(section, &header) ? elf_strptr(elf, names, header.sh_name) : NULL;

        if (found && header.sh_type != SHT_NOBITS && strcmp(found, name) == 0)
            return section;
    }
    return NULL;
}

char *build_id_text(const void *bytes, ssize_t length)
{
    if (length < 2 || length > MAX_BUILD_ID_BYTES)
        return NULL;

    char *text = memory_zeroed((size_t)length * 2 + 1, 1);
    for (ssize_t i = 0; i < length; i++)
        snprintf(text + 2 * i, 3, "%02x", ((const unsigned char *)bytes)[i]);
    return text;
}

bool build_id_is_valid(const char *text)
{
    size_t digits = text ? strspn(text, "0123456789abcdef") : 0;

    return digits >= 4 && digits / 2 <= MAX_BUILD_ID_BYTES && digits % 2 == 0 && !text[digits];
}

char *elf_file_build_id(Elf *elf)
{
    const void *bytes = NULL;
    ssize_t length = elf ? dwelf_elf_gnu_build_id(elf, &bytes) : 0;

    return build_id_text(bytes, length);
}

static void visit(Elf *elf, bool imports, symbol_visitor *visitor, void *context)
{
    for (Elf_Scn *section = NULL; elf && (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        GElf_Sym symbol;

        if (!gelf_getshdr(section, &header) ||
            ((imports || header.sh_type != SHT_SYMTAB) && header.sh_type != SHT_DYNSYM))
            continue;

        Elf_Data *data = elf_getdata(section, NULL);
        for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
            int type = GELF_ST_TYPE(symbol.st_info);

            if ((symbol.st_shndx == SHN_UNDEF) != imports ||
                (!imports && (!symbol.st_value || (type != STT_FUNC && type != STT_OBJECT))))
                continue;

            const char *name = elf_strptr(elf, header.sh_link, symbol.st_name);
            if (name && *name)
                visitor(context, name, &symbol);
        }
    }
}

void elf_file_visit_symbols(Elf *elf, symbol_visitor *visitor, void *context)
{
    visit(elf, false, visitor, context);
}

void elf_file_visit_imports(Elf *elf, symbol_visitor *visitor, void *context)
{
    visit(elf, true, visitor, context);
}

/* The context points to the name that is sought, which becomes NULL once it is found. */
static void strike_if_named(void *context, const char *name,
                            const GElf_Sym *symbol __attribute__((unused)))
{
    const char **sought = context;

    if (*sought && strcmp(*sought, name) == 0)
        *sought = NULL;
}

bool elf_file_imports(Elf *elf, const char *name)
{
    elf_file_visit_imports(elf, strike_if_named, (void *)&name);
    return name == NULL;
}

/* The first such section after this one, or NULL. `symbols` gets the table that it refers to. */
static Elf_Scn *next_relocations(Elf *elf, Elf_Scn *section, Elf_Scn **symbols)
{
    GElf_Shdr header;

    while (elf && (section = elf_nextscn(elf, section))) {
        if (gelf_getshdr(section, &header) && header.sh_type == SHT_RELA) {
            *symbols = elf_getscn(elf, header.sh_link);
            return section;
        }
    }
    return NULL;
}

struct slot_function elf_file_slot_function(Elf *elf, uint64_t slot)
{
    for (Elf_Scn *section = NULL, *table; (section = next_relocations(elf, section, &table));) {
        GElf_Shdr header;
        GElf_Rela relocation;
        GElf_Sym symbol;
        Elf_Data *relocations = elf_getdata(section, NULL);

        for (int i = 0; relocations && gelf_getrela(relocations, i, &relocation); i++) {
            if (relocation.r_offset == slot && !GELF_R_SYM(relocation.r_info))
                return (struct slot_function){.name = ""};
            if (relocation.r_offset != slot || !gelf_getshdr(table, &header) ||
                (header.sh_type != SHT_DYNSYM && header.sh_type != SHT_SYMTAB) ||
                !gelf_getsym(elf_getdata(table, NULL), (int)GELF_R_SYM(relocation.r_info), &symbol))
                continue;

            bool is_here = GELF_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_shndx != SHN_UNDEF;
            return (struct slot_function){elf_strptr(elf, header.sh_link, symbol.st_name),
                                          is_here ? symbol.st_value : 0};
        }
    }
    return (struct slot_function){0};
}

struct span elf_file_section_extent(Elf *elf, const char *name)
{
    Elf_Scn *section = elf_file_section(elf, name);
    GElf_Shdr header;

    return section && gelf_getshdr(section, &header)
               ? (struct span){header.sh_addr, header.sh_addr + header.sh_size}
               : (struct span){0};
}

void elf_file_visit_slots(Elf *elf, slot_visitor *visitor, void *context)
{
    const struct span tables[] = {elf_file_section_extent(elf, ".got"),
                                  elf_file_section_extent(elf, ".got.plt")};
    const Elf_Scn *of_calls = elf_file_section(elf, ".rela.plt");

    for (Elf_Scn *section = NULL, *table; (section = next_relocations(elf, section, &table));) {
        GElf_Shdr header;
        GElf_Rela relocation;
        GElf_Sym symbol;

        if (!gelf_getshdr(table, &header) || header.sh_type != SHT_DYNSYM)
            continue;

        Elf_Data *relocations = elf_getdata(section, NULL);
        Elf_Data *symbols = elf_getdata(table, NULL);
        for (int i = 0; relocations && gelf_getrela(relocations, i, &relocation); i++) {
            bool is_in_table = span_holds(tables[0], relocation.r_offset) ||
                               span_holds(tables[1], relocation.r_offset);
            bool is_named = GELF_R_SYM(relocation.r_info) &&
                            gelf_getsym(symbols, (int)GELF_R_SYM(relocation.r_info), &symbol);
            const char *name = is_named ? elf_strptr(elf, header.sh_link, symbol.st_name) : NULL;

            if (name)
                visitor(context, relocation.r_offset, name,
                        section == of_calls ? SLOT_OF_CALLS
                        : is_in_table       ? SLOT_OF_ADDRESS
                                            : SLOT_IN_VARIABLE);
        }
    }
}

bool elf_file_needs(Elf *elf, const char *pattern)
{
    Elf_Scn *section = elf_file_section(elf, ".dynamic");
    GElf_Shdr header;
    Elf_Data *data = section && gelf_getshdr(section, &header) ? elf_getdata(section, NULL) : NULL;
    GElf_Dyn entry;

    for (int i = 0; data && gelf_getdyn(data, i, &entry); i++) {
        const char *name =
            entry.d_tag == DT_NEEDED ? elf_strptr(elf, header.sh_link, entry.d_un.d_val) : NULL;

        if (name && text_matches(pattern, name))
            return true;
    }
    return false;
}
