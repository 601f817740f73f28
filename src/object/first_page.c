#include "object/first_page.h"

#include <sys/param.h>

#include "object/elf_file.h"

/* libelf refuses a file whose tables lie beyond its end, so it is of no use for a single page. */
static bool copy_out(const struct first_page *page, uint64_t offset, void *buffer, size_t size)
{
    if (offset > sizeof(page->bytes) - size)
        return false;
    memcpy(buffer, page->bytes + offset, size);
    return true;
}

static bool read_segment(const struct first_page *page, size_t index, Elf64_Phdr *segment)
{
    Elf64_Ehdr header;

    memcpy(&header, page->bytes, sizeof(header));
    return memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 && header.e_ident[EI_CLASS] == ELFCLASS64 &&
           index < header.e_phnum &&
           copy_out(page, header.e_phoff + index * sizeof(*segment), segment, sizeof(*segment));
}

void first_page_list_parts(const struct first_page *page, loaded_parts *parts)
{
    uint64_t base = UINT64_MAX;
    Elf64_Phdr segment;

    for (size_t i = 0; read_segment(page, i, &segment); i++) {
        if (segment.p_type != PT_LOAD)
            continue;
        base = MIN(base, segment.p_vaddr - segment.p_vaddr % ARCH_MIN_PAGE_BYTES);

        uint64_t start = segment.p_vaddr - base;
        vector_push(parts,
                    (struct loaded_part){{start, start + segment.p_memsz}, segment.p_flags & PF_X});
    }
}

static char *find_build_id(const struct first_page *page, const Elf64_Phdr *segment)
{
    uint64_t alignment = segment->p_align == 8 ? 8 : 4;
    Elf64_Nhdr note;

    for (uint64_t at = segment->p_offset;
         at - segment->p_offset < segment->p_filesz && copy_out(page, at, &note, sizeof(note));) {
        uint64_t name = at + sizeof(note);
        uint64_t content = roundup(name + note.n_namesz, alignment);

        if (content + note.n_descsz > sizeof(page->bytes))
            break;
        if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == sizeof(ELF_NOTE_GNU) &&
            memcmp(page->bytes + name, ELF_NOTE_GNU, sizeof(ELF_NOTE_GNU)) == 0)
            return build_id_text(page->bytes + content, note.n_descsz);
        at = roundup(content + note.n_descsz, alignment);
    }
    return NULL;
}

char *first_page_build_id(const struct first_page *page)
{
    Elf64_Phdr segment;
    char *build_id = NULL;

    for (size_t i = 0; !build_id && read_segment(page, i, &segment); i++) {
        if (segment.p_type == PT_NOTE)
            build_id = find_build_id(page, &segment);
    }
    return build_id;
}
