#include "inspect/inspection.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/param.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/budget.h"

enum {
    READS_PER_CHECK = 8,
    ROOM_PER_CHECK = 8 << 20, /* more than that many reads can add to the graph */
};

static bool should_stop(void *context)
{
    return inspection_should_stop(context);
}

static bool explain(const struct inspection *inspection, const char *name, struct error *error)
{
    if (errno == ENOENT || errno == ESRCH)
        return error_set(error, "it was gone");
    if (errno == EACCES)
        return error_set(error, "its pages may not be listed; run as root, or add "
                                "CAP_DAC_READ_SEARCH");
    return error_set(error, "cannot read /proc/%u/%s: %s", inspection->tid, name, strerror(errno));
}

struct inspection inspection_begin(uint32_t pid, enum scan_occasion occasion, struct pause *pause)
{
    return (struct inspection){.pause = pause,
                               .pid = pid,
                               .occasion = occasion,
                               .pages.descriptor = -1,
                               .shared.file = -1,
                               .forced_memory = -1};
}

bool inspection_open(struct inspection *inspection, struct error *error)
{
    VECTOR_FOR_EACH(thread, &pause_threads(inspection->pause)->threads) {
        if (thread->is_still && !inspection->tid)
            inspection->tid = thread->tid;
    }
    if (!page_map_open(&inspection->pages, inspection->tid))
        return explain(inspection, "pagemap", error);
    inspection->pages.should_stop = should_stop;
    inspection->pages.context = inspection;
    inspection->shared.pages = &inspection->pages;
    inspection->maps = proc_read_maps(inspection->tid);
    if (inspection->maps.text)
        errno = ESRCH;
    return inspection->maps.mappings.count || explain(inspection, "maps", error);
}

void inspection_close(struct inspection *inspection)
{
    page_map_close(&inspection->pages);
    proc_maps_free(&inspection->maps);
    shared_memory_close(&inspection->shared);
    cleanup_descriptor(&inspection->forced_memory);
}

static bool read_plainly(struct inspection *inspection, uint64_t address, void *buffer, size_t size)
{
    struct iovec local = {buffer, size};
    struct iovec remote = {(void *)address, size};
    ssize_t length = process_vm_readv((pid_t)inspection->tid, &local, 1, &remote, 1, 0);

    inspection->is_gone |= length < 0 && errno != EFAULT;
    return length == (ssize_t)size;
}

bool inspection_has_page(struct inspection *inspection, uint64_t page)
{
    span_list present = {0};

    page_map_find(&inspection->pages, (struct span){page, page + ARCH_PAGE_BYTES}, true, &present);

    bool is_present = present.count > 0;
    vector_free(&present);
    return is_present;
}

static bool can_read_at_once(struct inspection *inspection, uint64_t address)
{
    const struct proc_mapping *mapping = proc_maps_find(&inspection->maps, address);

    return mapping && ((mapping->inode && !mapping->shared) ||
                       inspection_has_page(inspection, address - address % ARCH_PAGE_BYTES));
}

bool inspection_read(struct inspection *inspection, uint64_t address, void *buffer, size_t size)
{
    uint64_t last = address + size - 1;

    return can_read_at_once(inspection, address) &&
           (last / ARCH_PAGE_BYTES == address / ARCH_PAGE_BYTES ||
            can_read_at_once(inspection, last)) &&
           read_plainly(inspection, address, buffer, size);
}

bool inspection_should_stop(struct inspection *inspection)
{
    if (++inspection->unchecked_reads == READS_PER_CHECK) {
        inspection->unchecked_reads = 0;
        inspection->lacks_memory |= !budget_has_room(ROOM_PER_CHECK);
    }
    return inspection->is_gone || inspection->lacks_memory ||
           pause_check(inspection->pause) != PAUSE_HOLDS;
}

/* This way would also reach into a device, so it is only for the process's private pages. */
static bool read_protected(struct inspection *inspection, uint64_t address, void *buffer,
                           size_t size)
{
    if (inspection->forced_memory < 0)
        inspection->forced_memory = proc_open(inspection->tid, "mem", O_RDONLY);

    ssize_t length = pread(inspection->forced_memory, buffer, size, (off_t)address);
    if (length <= 0)
        inspection->unread = "protected pages";
    return length == (ssize_t)size;
}

static bool read_anywhere(void *context, uint64_t address, void *buffer, size_t size)
{
    struct inspection *inspection = context;
    const struct proc_mapping *mapping = proc_maps_find(&inspection->maps, address);

    if (mapping && shared_memory_read(&inspection->shared, mapping, address, buffer, size))
        return true;
    if (mapping && !mapping->readable && !mapping->shared &&
        !proc_mapping_is_device(inspection->tid, mapping))
        return read_protected(inspection, address, buffer, size);
    return read_plainly(inspection, address, buffer, size);
}

static bool peek(void *context, uint64_t address, void *buffer, size_t size)
{
    return inspection_read(context, address, buffer, size);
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
    struct inspection *inspection = context;
    const struct proc_mapping *mapping = proc_maps_find(&inspection->maps, range.start);

    if (!mapping)
        return range.end;
    range.end = MIN(range.end, end_of_run(&inspection->maps, mapping, range.end));
    if (!mapping->shared)
        return page_map_find(&inspection->pages, range, false, present);

    uint64_t reached = shared_memory_find(&inspection->shared, mapping, range, present);
    if (inspection->shared.has_missed)
        inspection->unread = inspection->unread ?: "shared memory";
    return reached;
}

struct memory_reader inspection_reader(struct inspection *inspection)
{
    inspection->shared.files = inspection->code->files;
    return (struct memory_reader){.context = inspection,
                                  .find_present = find_present,
                                  .read = read_anywhere,
                                  .peek = peek,
                                  .should_stop = should_stop};
}
