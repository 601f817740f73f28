/* What the arguments of mmap and shmat do not tell: whether a file is memory, and a segment's size.
 */
#pragma once

#include "state.bpf.h"

enum {
    AREA_TRIES = 64, /* the look-up gives up at once while another thread maps something */
    AREA_IS_BUSY = -16,
    TMPFS_TYPE = 0x01021994,
    FILE_KIND_MASK = 0170000,
    REGULAR_FILE = 0100000,
};

/* The devices in /dev lie on a tmpfs too. */
static __always_inline bool is_memory_file(struct file *file)
{
    struct inode *inode = BPF_CORE_READ(file, f_inode);

    return BPF_CORE_READ(inode, i_sb, s_magic) == TMPFS_TYPE &&
           (BPF_CORE_READ(inode, i_mode) & FILE_KIND_MASK) == REGULAR_FILE;
}

/* Returns a number, as a global function must. */
__noinline int descriptor_is_of_memory(__u32 descriptor)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct fdtable *table = BPF_CORE_READ(task, files, fdt);
    struct file *file = NULL;

    if (descriptor < BPF_CORE_READ(table, max_fds))
        bpf_probe_read_kernel(&file, sizeof(void *), BPF_CORE_READ(table, fd) + descriptor);
    return is_memory_file(file);
}

struct area_search {
    __u64 address;
    __u64 bytes; /* from the address to the end of its mapping */
};

static long measure_area(struct task_struct *task, struct vm_area_struct *area, __u64 *end)
{
    *end = area->vm_end;
    return 0;
}

static long try_area(__u32 index, struct area_search *search)
{
    __u64 end = search->address;
    long result = bpf_find_vma(bpf_get_current_task_btf(), search->address, measure_area, &end, 0);

    search->bytes = end - search->address;
    return result != AREA_IS_BUSY;
}

/* 0 if that cannot be found out. */
__noinline __u64 size_of_segment(__u64 address)
{
    struct area_search search = {address, 0};

    bpf_loop(AREA_TRIES, try_area, &search, 0);
    return search.bytes;
}
