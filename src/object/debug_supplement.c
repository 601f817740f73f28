#include "object/debug_supplement.h"

#include <elfutils/libdwelf.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "object/elf_content.h"
#include "object/elf_file.h"

/* The section has a version, a flag, a path with its NUL, a length and the checksum. */
enum {
    SECTION_VERSION = 5,
    FLAG_OFFSET = 2,
    PATH_OFFSET = 3,
    MAX_SECTION_BYTES = 2 * PATH_MAX,
};

/* The length is in LEB128, but one that needs a second byte is too long for an id anyway. */
static struct debug_supplement parse(const struct elf_content *content, bool is_supplement)
{
    if (content->size <= PATH_OFFSET || elf_content_number(content, 0, 2) != SECTION_VERSION ||
        content->bytes[FLAG_OFFSET] != is_supplement)
        return (struct debug_supplement){0};

    const char *path = (const char *)content->bytes + PATH_OFFSET;
    size_t length_offset = PATH_OFFSET + strnlen(path, content->size - PATH_OFFSET) + 1;
    uint64_t length = elf_content_number(content, length_offset, 1);
    if (length_offset + 1 + length > content->size)
        return (struct debug_supplement){0};
    return (struct debug_supplement){
        .path = string_copy(path),
        .id = build_id_text(content->bytes + length_offset + 1, (ssize_t)length),
        .is_standard = true};
}

static struct debug_supplement read_section(Elf *elf, bool is_supplement)
{
    struct debug_supplement supplement = {0};
    struct elf_content content;

    if (elf_content_read(elf, elf_file_section(elf, ".debug_sup"), MAX_SECTION_BYTES, &content))
        supplement = parse(&content, is_supplement);
    elf_content_free(&content);
    return supplement;
}

struct debug_supplement debug_supplement_of(Dwarf *dwarf)
{
    Elf *elf = dwarf_getelf(dwarf);
    const char *path;
    const void *id;
    ssize_t length = dwelf_dwarf_gnu_debugaltlink(dwarf, &path, &id);

    if (length > 0)
        return (struct debug_supplement){.path = string_copy(path),
                                         .id = build_id_text(id, length)};

    struct debug_supplement supplement = read_section(elf, false);
    if (!supplement.path && (length < 0 || elf_file_section(elf, ".debug_sup")))
        supplement.path = string_copy("");
    return supplement;
}

void debug_supplement_free(struct debug_supplement *supplement)
{
    free(supplement->path);
    free(supplement->id);
}

char *debug_supplement_own_id(Elf *elf)
{
    struct debug_supplement own = read_section(elf, true);

    free(own.path);
    return own.id;
}
