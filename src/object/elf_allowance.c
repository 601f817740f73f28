#include "object/elf_allowance.h"

#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    STAT_BLOCK_BYTES = 512,
    MAX_EXTENTS = 4096,
};

/* Few blocks do not prove holes: a file system may compress, or not count blocks at all. */
static uint64_t stored_bytes(int descriptor, const struct stat *status)
{
    uint64_t in_blocks = (uint64_t)status->st_blocks * STAT_BLOCK_BYTES;
    uint64_t in_extents = 0;
    off_t end = 0;

    if (in_blocks >= (uint64_t)status->st_size)
        return (uint64_t)status->st_size;
    for (int i = 0; i < MAX_EXTENTS; i++) {
        off_t start = lseek(descriptor, end, SEEK_DATA);

        if (start < 0 || (end = lseek(descriptor, start, SEEK_HOLE)) <= start)
            break;
        in_extents += (uint64_t)(end - start);
    }
    return MAX(in_blocks, in_extents);
}

uint64_t elf_allowance(int descriptor)
{
    struct stat status;

    if (descriptor < 0 || fstat(descriptor, &status) != 0)
        return 0;

    uint64_t stored = stored_bytes(descriptor, &status);
    uint64_t allowance =
        ELF_BASE_ALLOWANCE + MIN(stored, ELF_MAX_BYTES) * ELF_ALLOWANCE_PER_STORED_BYTE;
    return MIN(allowance, ELF_MAX_BYTES);
}

bool elf_allowance_covers(int descriptor)
{
    struct stat status;

    return fstat(descriptor, &status) == 0 && (uint64_t)status.st_size <= elf_allowance(descriptor);
}
