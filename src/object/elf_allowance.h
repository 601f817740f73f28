/*
 * How much of an ELF file memtrace is willing to hold in memory. Holes and compression let a file
 * claim gigabytes that cost its maker nothing, so the allowance follows what the file really
 * stores.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define ELF_MAX_BYTES (UINT64_C(4) << 30)

enum {
    ELF_BASE_ALLOWANCE = 16 << 20,
    ELF_ALLOWANCE_PER_STORED_BYTE = 32, /* real DWARF compresses to between a half and a tenth */
};

/* At most ELF_MAX_BYTES. */
uint64_t elf_allowance(int descriptor);
/* Whether the file may be read whole. */
bool elf_allowance_covers(int descriptor);
