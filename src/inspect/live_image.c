#include "inspect/live_image.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/budget.h"
#include "inspect/kernel_pointers.h"
#include "inspect/shared_memory.h"

enum {
    READS_PER_CHECK = 8,
    ROOM_PER_CHECK = 8 << 20, /* the reads between two checks add less than this to the graph */
};

struct live_image {
    struct process_image image;
    uint32_t tid; /* a thread that is still, through which the process is read */
    bool (*is_still_paused)(void *context);
    void *context;
    bool is_gone; /* a read has found that the thread has ended */
    bool lacks_memory;
    uint64_t unchecked_reads; /* since the memory budget was looked at */
    struct page_map pages;
    struct shared_memory shared;
    int forced_memory; /* /proc/PID/mem, once a protected page has been met, or else -1 */
};

static bool read_plainly(struct live_image *live, uint64_t address, void *buffer, size_t size)
{
    ssize_t length = proc_read_memory(live->tid, address, buffer, size);

    live->is_gone |= length < 0 && errno != EFAULT;
    return length == (ssize_t)size;
}

static bool has_page(void *context, uint64_t page)
{
    struct live_image *live = context;
    span_list present = {0};

    page_map_find(&live->pages, (struct span){page, page + ARCH_PAGE_BYTES}, true, &present);

    bool is_present = present.count > 0;
    vector_free(&present);
    return is_present;
}

static bool can_read_at_once(struct live_image *live, uint64_t address)
{
    const struct proc_mapping *mapping = proc_maps_find(&live->image.maps, address);

    return mapping && ((mapping->inode && !mapping->shared) ||
                       has_page(live, address - address % ARCH_PAGE_BYTES));
}

/*
 * An anonymous page that does not exist is never touched: one of the paused threads may be the one
 * to supply it, through userfaultfd, and the read would then wait for ever.
 */
static bool peek(void *context, uint64_t address, void *buffer, size_t size)
{
    struct live_image *live = context;
    uint64_t last = address + size - 1;

    return can_read_at_once(live, address) &&
           (last / ARCH_PAGE_BYTES == address / ARCH_PAGE_BYTES || can_read_at_once(live, last)) &&
           read_plainly(live, address, buffer, size);
}

static bool should_stop(void *context)
{
    struct live_image *live = context;

    if (++live->unchecked_reads == READS_PER_CHECK) {
        live->unchecked_reads = 0;
        live->lacks_memory |= !budget_has_room(ROOM_PER_CHECK);
    }
    return live->is_gone || live->lacks_memory || !live->is_still_paused(live->context);
}

/* This way would also reach into a device, so it is only for the process's private pages. */
static bool read_protected(struct live_image *live, uint64_t address, void *buffer, size_t size)
{
    if (live->forced_memory < 0)
        live->forced_memory = proc_open(live->tid, "mem", O_RDONLY);

    ssize_t length = pread(live->forced_memory, buffer, size, (off_t)address);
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
        return page_map_find(&live->pages, range, false, present);

    uint64_t reached = shared_memory_find(&live->shared, mapping, range, present);
    if (live->shared.has_missed)
        live->image.unread = live->image.unread ?: "shared memory";
    return reached;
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
                  .threads = request->threads,
                  .code = request->code,
                  .memory = {live, find_present, read_anywhere, peek, should_stop, NULL},
                  .has_page = has_page,
                  .is_device = is_device,
                  .list_kernel_pointers = list_kernel_pointers},
        .is_still_paused = request->is_still_paused,
        .context = request->context,
        .shared = {.pages = &live->pages,
                   .files = request->code->files,
                   .is_ending = request->is_ending,
                   .file = -1},
        .forced_memory = -1,
    };
    VECTOR_FOR_EACH(thread, &request->threads) {
        if (thread->is_still && !live->tid)
            live->tid = thread->tid;
    }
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
