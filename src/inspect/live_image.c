#include "inspect/live_image.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/param.h>
#include <unistd.h>

#include "arch/pages.h"
#include "base/budget.h"
#include "inspect/kernel_pointers.h"
#include "inspect/shared_memory.h"

enum {
    READS_PER_CHECK = 8,
    ROOM_PER_CHECK = 8 << 20, /* the reads between two checks add less than this to the graph */
};

struct live_image {
    struct process_image image;
    uint32_t tid; /* the thread through which the process is read */
    bool (*may_go_on)(void *context);
    void *context;
    bool is_gone; /* a read has found that the thread has ended */
    bool lacks_memory;
    uint64_t unchecked_reads; /* since the memory budget was looked at */
    struct page_map pages;
    struct shared_memory shared;
    int forced_memory; /* /proc/PID/mem, once it has been needed, or else -1 */
    int file;          /* the one that was peeked into last, or -1 */
    uint64_t file_inode;
};

/* This way is slower, and would also reach into a device or a protected page. */
static ssize_t read_by_force(struct live_image *live, uint64_t address, void *buffer, size_t size)
{
    if (live->forced_memory < 0)
        live->forced_memory = proc_open(live->tid, "mem", O_RDONLY);
    return pread(live->forced_memory, buffer, size, (off_t)address);
}

static bool is_readable(const struct proc_maps *maps, struct span range)
{
    for (const struct proc_mapping *mapping; range.start < range.end; range.start = mapping->end) {
        mapping = proc_maps_find(maps, range.start);
        if (!mapping || !mapping->readable)
            return false;
    }
    return true;
}

/*
 * process_vm_readv pins the pages, and from Linux 5.19 on that gives the process its own copy of
 * each one that it shares with a fork. A worker's memory would double just by being read.
 */
static bool read_plainly(struct live_image *live, uint64_t address, void *buffer, size_t size)
{
    struct span range = {address, address + size};

    if (page_map_shares_with_fork(&live->pages, range))
        return is_readable(&live->image.maps, range) &&
               read_by_force(live, address, buffer, size) == (ssize_t)size;

    ssize_t length = proc_read_memory(live->tid, address, buffer, size);

    live->is_gone |= length < 0 && errno != EFAULT;
    return length == (ssize_t)size;
}

static bool finds_page(struct live_image *live, uint64_t address, unsigned also)
{
    uint64_t page = address - address % ARCH_MIN_PAGE_BYTES;
    span_list present = {0};

    page_map_find(&live->pages, (struct span){page, page + ARCH_MIN_PAGE_BYTES}, also, &present);

    bool is_present = present.count > 0;
    vector_free(&present);
    return is_present;
}

static bool has_page(void *context, uint64_t page)
{
    return finds_page(context, page, PAGES_OF_FILES | PAGES_IN_SWAP);
}

static bool read_file(struct live_image *live, const struct proc_mapping *mapping, uint64_t address,
                      void *buffer, size_t size)
{
    if (live->file < 0 || live->file_inode != mapping->inode) {
        cleanup_descriptor(&live->file);
        live->file = proc_open_mapping(live->tid, mapping, live->image.code->files);
        live->file_inode = mapping->inode;
    }
    return pread(live->file, buffer, size,
                 (off_t)(address - mapping->start + mapping->file_offset)) == (ssize_t)size;
}

/*
 * A page that does not exist is never touched: that would add to the process's memory, and one of
 * the paused threads may be the one to supply it, through userfaultfd. A program's constants are
 * read from its file instead. Only a paused process has a page brought back from swap.
 */
static bool peek_in_page(struct live_image *live, uint64_t address, void *buffer, size_t size)
{
    const struct proc_mapping *mapping = proc_maps_find(&live->image.maps, address);

    if (!mapping || !mapping->readable)
        return false;
    if (finds_page(live, address, PAGES_OF_FILES | (live->image.threads.count ? PAGES_IN_SWAP : 0)))
        return read_plainly(live, address, buffer, size);
    return proc_mapping_is_of_module(&live->image.maps, mapping) && !has_page(live, address) &&
           read_file(live, mapping, address, buffer, size);
}

static bool peek(void *context, uint64_t address, void *buffer, size_t size)
{
    size_t first = MIN(size, ARCH_MIN_PAGE_BYTES - address % ARCH_MIN_PAGE_BYTES);

    return peek_in_page(context, address, buffer, first) &&
           (first == size ||
            peek_in_page(context, address + first, (char *)buffer + first, size - first));
}

static bool should_stop(void *context)
{
    struct live_image *live = context;

    if (++live->unchecked_reads == READS_PER_CHECK) {
        live->unchecked_reads = 0;
        live->lacks_memory |= !budget_has_room(ROOM_PER_CHECK);
    }
    return live->is_gone || live->lacks_memory || !live->may_go_on(live->context);
}

/* Only for the process's private pages. */
static bool read_protected(struct live_image *live, uint64_t address, void *buffer, size_t size)
{
    ssize_t length = read_by_force(live, address, buffer, size);

    if (length <= 0)
        live->image.unread = "protected pages";
    return length == (ssize_t)size;
}

/* This also reads protected pages, and shared ones that are not in the process's page table. */
static bool read_anywhere(void *context, uint64_t address, void *buffer, size_t size)
{
    struct live_image *live = context;
    const struct proc_mapping *mapping = proc_maps_find(&live->image.maps, address);

    if (mapping && shared_memory_read(&live->shared, mapping, address, buffer, size))
        return true;
    if (mapping && !mapping->readable && !mapping->shared &&
        !proc_mapping_is_device(live->tid, mapping))
        return read_protected(live, address, buffer, size);
    return read_plainly(live, address, buffer, size);
}

/* Neighbours that are read in the same way are asked about together. */
static uint64_t end_of_run(const struct proc_maps *maps, const struct proc_mapping *mapping,
                           uint64_t limit)
{
    while (mapping->end < limit && mapping != vector_last(&maps->mappings) && !mapping[0].shared &&
           !mapping[1].shared && mapping[0].readable && mapping[1].readable)
        mapping++;
    return mapping->end;
}

/* A private page that is still its file's own has never been written, so it holds no pointer. */
static uint64_t find_present(void *context, struct span range, span_list *present)
{
    struct live_image *live = context;
    const struct proc_mapping *mapping = proc_maps_find(&live->image.maps, range.start);

    if (!mapping)
        return range.end;
    range.end = MIN(range.end, end_of_run(&live->image.maps, mapping, range.end));
    if (!mapping->shared)
        return page_map_find(&live->pages, range, PAGES_IN_SWAP, present);

    uint64_t reached = shared_memory_find(&live->shared, mapping, range, present);
    if (live->shared.has_missed)
        live->image.unread = live->image.unread ?: "shared memory";
    return reached;
}

static uint64_t find_resident(void *context, struct span range, span_list *resident)
{
    struct live_image *live = context;
    const struct proc_mapping *mapping = proc_maps_find(&live->image.maps, range.start);

    return mapping
               ? page_map_find(&live->pages, range, mapping->shared ? PAGES_OF_FILES : 0, resident)
               : range.end;
}

static bool is_device(void *context, const struct proc_mapping *mapping)
{
    const struct live_image *live = context;

    return proc_mapping_is_device(live->tid, mapping);
}

static void list_kernel_pointers(void *context, kernel_pointers *pointers)
{
    struct live_image *live = context;

    kernel_pointers_list(live->tid, pointers, &live->image.unread);
}

static bool explain(const struct live_image *live, const char *name, int cause, struct error *error)
{
    if (cause == ENOENT || cause == ESRCH)
        return error_set_cause(error, cause, "it was gone");
    if (cause == EACCES)
        return error_set_cause(
            error, cause, "its pages may not be listed; run as root, or add CAP_DAC_READ_SEARCH");
    return error_set_cause(error, cause, "cannot read /proc/%u/%s: %s", live->tid, name,
                           strerror(cause));
}

static bool open_files(struct live_image *live, struct error *error)
{
    struct proc_maps *maps = &live->image.maps;

    if (!page_map_open(&live->pages, live->tid, error))
        return explain(live, "pagemap", error->cause, error);
    live->pages.should_stop = should_stop;
    live->pages.context = live;
    *maps = proc_read_maps(live->tid);
    return maps->mappings.count || explain(live, "maps", maps->failure ?: ESRCH, error);
}

struct process_image *live_image_open(const struct live_image_request *request, struct error *error)
{
    struct live_image *live = memory_zeroed(1, sizeof(*live));

    *live = (struct live_image){
        .image = {.pid = request->pid,
                  .page_bytes = arch_page_bytes(),
                  .threads = request->threads,
                  .code = request->code,
                  .memory = {live, find_present, read_anywhere, peek, should_stop, NULL},
                  .find_resident = find_resident,
                  .has_page = has_page,
                  .is_device = is_device,
                  .list_kernel_pointers = list_kernel_pointers},
        .may_go_on = request->may_go_on,
        .context = request->context,
        .shared = {.pages = &live->pages,
                   .files = request->code->files,
                   .is_ending = request->is_ending,
                   .file = -1},
        .forced_memory = -1,
        .file = -1,
    };
    VECTOR_FOR_EACH(thread, &request->threads) {
        if (thread->is_still && !live->tid)
            live->tid = thread->tid;
    }
    live->tid = request->threads.count ? live->tid : request->pid;
    if (open_files(live, error))
        return &live->image;
    live_image_close(&live->image);
    return NULL;
}

void live_image_close(struct process_image *image)
{
    struct live_image *live = (struct live_image *)image;

    if (!live)
        return;
    page_map_close(&live->pages);
    shared_memory_close(&live->shared);
    cleanup_descriptor(&live->forced_memory);
    cleanup_descriptor(&live->file);
    proc_maps_free(&image->maps);
    thread_list_free(&image->threads);
    free(live);
}

bool live_image_lacks_memory(const struct process_image *image)
{
    return ((const struct live_image *)image)->lacks_memory;
}

bool live_image_is_gone(const struct process_image *image)
{
    const struct live_image *live = (const struct live_image *)image;

    return live->is_gone || !page_map_is_alive(&live->pages);
}
