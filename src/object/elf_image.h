/* Writes sections into a new ELF file in memory, for DWARF that libdw cannot read where it lies. */
#pragma once

#include <gelf.h>

#include "base/vector.h"

struct elf_image {
    int descriptor; /* -1 once anything has failed */
    uint64_t size;
    VECTOR(Elf64_Shdr) sections;
    VECTOR(char) names;
};

struct elf_image elf_image_start(void);
void elf_image_add(struct elf_image *image, const char *name, const void *bytes, size_t size);
/* Ends the image, and gives its descriptor or -1. It is for the same machine as `model`. */
int elf_image_finish(struct elf_image *image, Elf *model);
