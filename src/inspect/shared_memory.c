#include "inspect/shared_memory.h"

#include <linux/magic.h>
#include <sys/param.h>
#include <unistd.h>

#include "arch/arch.h"
#include "base/text.h"

enum {
    /* A database's workers each map gigabytes, of which they have touched little. */
    MAX_BYTES = 256 << 20,
    MAX_BYTES_THROUGH_PROCESS = 16 << 20, /* for one mapping */
    BYTES_PER_BLOCK = 512,
};

static bool can_afford(struct shared_memory *shared, uint64_t bytes)
{
    if (shared->spent_bytes + bytes > MAX_BYTES)
        return false;
    shared->spent_bytes += bytes;
    return true;
}

/* Even asking about such a file can wait for ever, and the program may be the paused one. */
static bool is_served_by_a_program(struct shared_memory *shared)
{
    static const char *const types[] = {"fuse", "nfs", "cifs", "smb", "9p", "ceph", "virtiofs"};
    dev_t device = shared->mapping->device;

    if (!shared->file_system_of || shared->file_system_of->device != device) {
        free(shared->file_system);
        shared->file_system = proc_read_file_system(shared->pages->tid, device);
        shared->file_system_of = shared->mapping;
    }
    for (size_t i = 0; shared->file_system && i < ARRAY_LENGTH(types); i++) {
        if (text_starts_with(shared->file_system, types[i]))
            return true;
    }
    return false;
}

/* A file on a disk is not opened, since its watchers and the holder of its lease would notice. */
static enum shared_access choose_access(struct shared_memory *shared)
{
    const struct proc_mapping *mapping = shared->mapping;
    uint64_t size = mapping->end - mapping->start;
    struct statfs system;
    struct stat status;
    bool is_local = !is_served_by_a_program(shared);
    bool is_known = is_local && proc_stat_mapping(shared->pages->tid, mapping, &status, &system);

    shared->unseen_bytes = (int64_t)size;
    if (is_known && (system.f_type == TMPFS_MAGIC || system.f_type == HUGETLBFS_MAGIC)) {
        uint64_t data_bytes = MIN((uint64_t)status.st_blocks * BYTES_PER_BLOCK, size);

        shared->unseen_bytes = (int64_t)data_bytes;
        /* hugetlbfs does not tell where its holes are. */
        if (can_afford(shared, system.f_type == TMPFS_MAGIC ? data_bytes : size))
            shared->file = proc_open_mapping(shared->pages->tid, mapping, shared->files);
        return shared->file < 0 ? SHARED_IF_MAPPED : SHARED_BY_FILE;
    }
    if (!mapping->writable)
        return SHARED_NOT_AT_ALL;
    /* The kernel's own rings are in no file system that stores anything. */
    if (is_known && !system.f_blocks)
        shared->unseen_bytes = 0;
    else if ((is_known || (is_local && shared->is_ending)) && size <= MAX_BYTES_THROUGH_PROCESS &&
             can_afford(shared, size))
        return SHARED_THROUGH_PROCESS;
    return SHARED_IF_MAPPED;
}

static uint64_t find_data(const struct shared_memory *shared, struct span range, span_list *present)
{
    uint64_t origin = shared->mapping->start - shared->mapping->file_offset;
    off_t data = lseek(shared->file, (off_t)(range.start - origin), SEEK_DATA);
    off_t hole = data < 0 ? -1 : lseek(shared->file, data, SEEK_HOLE);

    if (hole <= data || origin + (uint64_t)data >= range.end)
        return range.end;
    range.start = origin + (uint64_t)data / ARCH_MIN_PAGE_BYTES * ARCH_MIN_PAGE_BYTES;
    range.end = MIN(range.end, origin + roundup((uint64_t)hole, ARCH_MIN_PAGE_BYTES));
    vector_push(present, range);
    return range.end;
}

static uint64_t find_mapped(struct shared_memory *shared, struct span range, span_list *present)
{
    size_t before = present->count;
    uint64_t reached = page_map_find(shared->pages, range, PAGES_OF_FILES | PAGES_IN_SWAP, present);

    for (size_t i = before; i < present->count && shared->mapping->readable; i++)
        shared->unseen_bytes -= (int64_t)(present->items[i].end - present->items[i].start);
    shared->has_missed |= reached == shared->mapping->end && shared->unseen_bytes > 0;
    return reached;
}

uint64_t shared_memory_find(struct shared_memory *shared, const struct proc_mapping *mapping,
                            struct span range, span_list *present)
{
    if (shared->mapping != mapping) {
        cleanup_descriptor(&shared->file);
        shared->file = -1;
        shared->mapping = mapping;
        shared->access = choose_access(shared);
    }
    if (shared->access == SHARED_BY_FILE)
        return find_data(shared, range, present);
    if (shared->access == SHARED_IF_MAPPED)
        return find_mapped(shared, range, present);
    if (shared->access == SHARED_THROUGH_PROCESS)
        vector_push(present, range);
    return range.end;
}

bool shared_memory_read(const struct shared_memory *shared, const struct proc_mapping *mapping,
                        uint64_t address, void *buffer, size_t size)
{
    if (mapping != shared->mapping || shared->access != SHARED_BY_FILE ||
        address + size > mapping->end)
        return false;

    ssize_t length =
        pread(shared->file, buffer, size, (off_t)(address - mapping->start + mapping->file_offset));
    if (length >= 0)
        memset((char *)buffer + length, 0, size - (size_t)length);
    return length >= 0;
}

void shared_memory_close(struct shared_memory *shared)
{
    cleanup_descriptor(&shared->file);
    free(shared->file_system);
}
