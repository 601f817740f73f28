#include "object/elf_image.h"

#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    ALIGNMENT = 8
};

static void fail(struct elf_image *image)
{
    cleanup_descriptor(&image->descriptor);
    image->descriptor = -1;
}

static void write_at(struct elf_image *image, uint64_t offset, const void *bytes, size_t size)
{
    for (size_t done = 0; image->descriptor >= 0 && done < size;) {
        ssize_t length = pwrite(image->descriptor, (const char *)bytes + done, size - done,
                                (off_t)(offset + done));

        if (length <= 0)
            fail(image);
        else
            done += (size_t)length;
    }
}

/* Returns where the bytes have gone. */
static uint64_t append(struct elf_image *image, const void *bytes, size_t size)
{
    uint64_t offset = roundup(image->size, ALIGNMENT);

    write_at(image, offset, bytes, size);
    image->size = offset + size;
    return offset;
}

struct elf_image elf_image_start(void)
{
    struct elf_image image = {.descriptor = memfd_create("dwarf", MFD_CLOEXEC),
                              .size = sizeof(Elf64_Ehdr)};

    vector_push(&image.sections, (Elf64_Shdr){0});
    vector_push(&image.names, '\0');
    return image;
}

static void add_section(struct elf_image *image, Elf64_Word type, size_t name, const void *bytes,
                        size_t size)
{
    vector_push(&image->sections, (Elf64_Shdr){.sh_name = (Elf64_Word)name,
                                               .sh_type = type,
                                               .sh_offset = append(image, bytes, size),
                                               .sh_size = size,
                                               .sh_addralign = 1});
}

void elf_image_add(struct elf_image *image, const char *name, const void *bytes, size_t size)
{
    add_section(image, SHT_PROGBITS, image->names.count, bytes, size);
    vector_append(&image->names, name, strlen(name) + 1);
}

int elf_image_finish(struct elf_image *image, Elf *model)
{
    GElf_Ehdr original = {0};

    add_section(image, SHT_STRTAB, 0, image->names.items, image->names.count);
    if (!gelf_getehdr(model, &original) || image->sections.count >= SHN_LORESERVE)
        fail(image);

    Elf64_Ehdr header = {
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
        .e_type = original.e_type,
        .e_machine = original.e_machine,
        .e_version = EV_CURRENT,
        .e_shoff = append(image, image->sections.items, image->sections.count * sizeof(Elf64_Shdr)),
        .e_ehsize = sizeof(Elf64_Ehdr),
        .e_shentsize = sizeof(Elf64_Shdr),
        .e_shnum = (Elf64_Half)image->sections.count,
        .e_shstrndx = (Elf64_Half)(image->sections.count - 1),
    };
    write_at(image, 0, &header, sizeof(header));
    vector_free(&image->sections);
    vector_free(&image->names);
    return image->descriptor;
}
