#include "object/elf_size.h"

#include <elfutils/libdwelf.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/text.h"

enum {
    BYTES_PER_SECTION = 512, /* a little more than libelf keeps for each */
    MAX_SEGMENTS = 65535,
};

struct count {
    Elf *elf;
    uint64_t allowance;
    uint64_t sum;
};

/* A header that counts no sections leaves the count to the size of section 0. */
bool elf_size_headers_fit(int descriptor, uint64_t allowance)
{
    union {
        Elf32_Ehdr narrow;
        Elf64_Ehdr wide;
    } file = {0};
    union {
        Elf32_Shdr narrow;
        Elf64_Shdr wide;
    } first = {0};

    if (pread(descriptor, &file, sizeof(file), 0) < 0)
        return false;

    bool is_wide = file.wide.e_ident[EI_CLASS] == ELFCLASS64;
    uint64_t offset = is_wide ? file.wide.e_shoff : file.narrow.e_shoff;
    if (!offset || (is_wide ? file.wide.e_shnum : file.narrow.e_shnum))
        return true;
    /* No target has the other byte order, in which the offset and the count would read wrongly. */
    if (file.wide.e_ident[EI_DATA] != ELFDATA2LSB)
        return false;
    return pread(descriptor, &first, sizeof(first), (off_t)offset) <= 0 ||
           (is_wide ? first.wide.sh_size : first.narrow.sh_size) <= allowance / BYTES_PER_SECTION;
}

/* Returns whether the sum still fits. */
static bool add(struct count *count, uint64_t bytes)
{
    count->sum += MIN(bytes, count->allowance + 1);
    return count->sum <= count->allowance;
}

/*
 * libelf reads nothing that reaches past the end of the file, so such damage costs nothing. Asking
 * it for an empty chunk tests against the size that it saw, which the file may no longer have.
 */
static bool add_part_of_file(struct count *count, uint64_t offset, uint64_t size)
{
    bool is_inside = offset <= INT64_MAX && size <= INT64_MAX - offset &&
                     elf_getdata_rawchunk(count->elf, (int64_t)(offset + size), 0, ELF_T_BYTE);

    return add(count, is_inside ? size : 0);
}

/* libelf keeps the compressed bytes that it reads here, so the size cannot change afterwards. */
static bool add_section(struct count *count, Elf_Scn *section, const GElf_Shdr *header,
                        const char *name)
{
    GElf_Chdr compression;

    if (!add_part_of_file(count, header->sh_offset, header->sh_size))
        return false;
    if (header->sh_flags & SHF_COMPRESSED)
        return !gelf_getchdr(section, &compression) || add(count, compression.ch_size);

    ssize_t inflated = text_starts_with(name, ".z") ? dwelf_scn_gnu_compressed_size(section) : -1;
    return inflated == -1 || add(count, (uint64_t)inflated);
}

/* These are read because of their type. The names of sections are among them. */
static bool add_typed_sections(struct count *count, Elf *elf)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;

        if (!gelf_getshdr(section, &header))
            continue;

        uint32_t type = header.sh_type;
        if ((type == SHT_STRTAB || type == SHT_SYMTAB || type == SHT_DYNSYM || type == SHT_RELA ||
             type == SHT_NOTE) &&
            !add_section(count, section, &header, ""))
            return false;
    }
    return true;
}

static bool is_named_table(const char *name)
{
    return text_starts_with(name, ".eh_frame") || strcmp(name, ".gnu_debuglink") == 0 ||
           strcmp(name, ".note.stapsdt") == 0;
}

bool elf_size_is_dwarf(const char *name)
{
    return text_starts_with(name, ".debug_") || text_starts_with(name, ".zdebug_") ||
           text_starts_with(name, ".gnu.debuglto_") || strstr(name, "gnu_debugaltlink");
}

static bool add_named_sections(struct count *count, Elf *elf, bool (*is_wanted)(const char *name))
{
    size_t names;

    if (elf_getshdrstrndx(elf, &names) != 0)
        return true;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        const char *name = gelf_getshdr(section, &header) && header.sh_type != SHT_NOBITS
                               ? elf_strptr(elf, names, header.sh_name)
                               : NULL;

        if (name && is_wanted(name) && !add_section(count, section, &header, name))
            return false;
    }
    return true;
}

/* In a file without sections, the build id is looked for in these. */
static bool add_note_segments(struct count *count, Elf *elf)
{
    size_t segments;
    GElf_Phdr header;

    if (elf_getphdrnum(elf, &segments) == 0 && segments > MAX_SEGMENTS)
        return false;
    for (int i = 0; gelf_getphdr(elf, i, &header); i++) {
        if (header.p_type == PT_NOTE && !add_part_of_file(count, header.p_offset, header.p_filesz))
            return false;
    }
    return true;
}

bool elf_size_tables_fit(Elf *elf, uint64_t allowance)
{
    struct count count = {elf, allowance, 0};

    return add_typed_sections(&count, elf) && add_named_sections(&count, elf, is_named_table) &&
           add_note_segments(&count, elf);
}

uint64_t elf_size_of_dwarf(Elf *elf, uint64_t allowance)
{
    struct count count = {elf, allowance, 0};

    add_named_sections(&count, elf, elf_size_is_dwarf);
    return count.sum;
}
