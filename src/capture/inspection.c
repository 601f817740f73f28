#include "capture/inspection.h"

#include <errno.h>
#include <sys/param.h>
#include <sys/uio.h>

#include "base/budget.h"

enum {
    READS_PER_CHECK = 8,
    ROOM_PER_CHECK = 8 << 20, /* more than that many reads can add to the graph */
};

static bool read_memory(void *context, uint64_t address, void *buffer, size_t size)
{
    struct inspection *inspection = context;
    struct iovec local = {buffer, size};
    struct iovec remote = {(void *)address, size};
    ssize_t length = process_vm_readv((pid_t)inspection->tid, &local, 1, &remote, 1, 0);

    inspection->is_gone |= length < 0 && errno != EFAULT;
    return length == (ssize_t)size;
}

/* A page that is still the file's own has never been written, so it holds no pointer. */
static uint64_t find_present(void *context, struct span range, span_list *present)
{
    struct inspection *inspection = context;
    const struct span *shared = span_list_from(&inspection->shared, range.start);
    bool is_shared = shared && shared->start <= range.start;

    if (shared)
        range.end = MIN(range.end, is_shared ? shared->end : shared->start);
    return page_map_find(&inspection->pages, range, is_shared, present);
}

static bool should_stop(void *context)
{
    struct inspection *inspection = context;

    if (++inspection->unchecked_reads == READS_PER_CHECK) {
        inspection->unchecked_reads = 0;
        inspection->lacks_memory |= !budget_has_room(ROOM_PER_CHECK);
    }
    return inspection->is_gone || inspection->lacks_memory ||
           pause_check(inspection->pause) != PAUSE_HOLDS;
}

struct memory_reader inspection_reader(struct inspection *inspection)
{
    inspection->pages.should_stop = should_stop;
    inspection->pages.context = inspection;
    return (struct memory_reader){.context = inspection,
                                  .find_present = find_present,
                                  .read = read_memory,
                                  .should_stop = should_stop};
}
