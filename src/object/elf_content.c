#include "object/elf_content.h"

#include <stdlib.h>
#include <zstd.h>

#include "base/memory.h"

/* Older headers lack it. */
#ifndef ELFCOMPRESS_ZSTD
#define ELFCOMPRESS_ZSTD 2
#endif

static bool borrow(Elf_Scn *section, struct elf_content *content)
{
    const Elf_Data *data = elf_rawdata(section, NULL);

    if (!data || (data->d_size && !data->d_buf))
        return false;
    *content = (struct elf_content){.bytes = data->d_buf, .size = data->d_size};
    return true;
}

/* In one call, zstd needs no window besides the result, whatever size a frame asks for. */
static bool inflate_zstd(Elf_Scn *section, size_t header_size, size_t size,
                         struct elf_content *content)
{
    struct elf_content packed;

    if (!borrow(section, &packed) || packed.size < header_size)
        return false;

    void *bytes = memory_resize(NULL, size + 1, 1);
    if (ZSTD_decompress(bytes, size, packed.bytes + header_size, packed.size - header_size) !=
        size) {
        free(bytes);
        return false;
    }
    *content = (struct elf_content){bytes, size, bytes};
    return true;
}

bool elf_content_read(Elf *elf, Elf_Scn *section, uint64_t limit, struct elf_content *content)
{
    GElf_Shdr header;
    GElf_Chdr compression;

    *content = (struct elf_content){0};
    if (!gelf_getshdr(section, &header) || header.sh_size > limit)
        return false;
    if (!(header.sh_flags & SHF_COMPRESSED))
        return borrow(section, content);
    if (!gelf_getchdr(section, &compression) || compression.ch_size > limit)
        return false;
    if (elf_compress(section, 0, 0) > 0)
        return borrow(section, content);
    return compression.ch_type == ELFCOMPRESS_ZSTD &&
           inflate_zstd(section, gelf_fsize(elf, ELF_T_CHDR, 1, EV_CURRENT), compression.ch_size,
                        content);
}

void elf_content_free(struct elf_content *content)
{
    free(content->own_bytes);
    *content = (struct elf_content){0};
}

uint64_t elf_content_number(const struct elf_content *content, uint64_t offset, size_t width)
{
    uint64_t number = 0;

    if (offset > content->size || width > content->size - offset)
        return 0;
    while (width--)
        number = number << 8 | content->bytes[offset + width];
    return number;
}
