/* The bytes of a section, however it is compressed. libelf knows zstd only from 0.189 on. */
#pragma once

#include <gelf.h>
#include <stdbool.h>
#include <stdint.h>

/* It lasts until it is freed or its file is closed. A zeroed one is empty. */
struct elf_content {
    const unsigned char *bytes;
    size_t size;
    void *own_bytes; /* NULL if the bytes are libelf's */
};

/*
 * False if the section is NULL or damaged, is compressed in an unknown way, or is larger than
 * `limit` before or after inflating. The GNU format of .zdebug sections is left to libdw.
 */
bool elf_content_read(Elf *elf, Elf_Scn *section, uint64_t limit, struct elf_content *content);
void elf_content_free(struct elf_content *content);

/* A little-endian number of up to 8 bytes, or 0 if it does not lie within the content. */
uint64_t elf_content_number(const struct elf_content *content, uint64_t offset, size_t width);
