#include "capture/inspection.h"

#include <fcntl.h>
#include <sys/param.h>
#include <sys/uio.h>
#include <unistd.h>

enum {
    ENTRIES_AT_ONCE = 8192
};

#define PAGE_PRESENT_OR_SWAPPED (UINT64_C(3) << 62)
#define PAGE_OF_A_FILE (UINT64_C(1) << 61)

static bool read_memory(void *context, uint64_t address, void *buffer, size_t size)
{
    const struct inspection *inspection = context;
    struct iovec local = {buffer, size};
    struct iovec remote = {(void *)address, size};

    return process_vm_readv((pid_t)inspection->tid, &local, 1, &remote, 1, 0) == (ssize_t)size;
}

/* A page that is still the file's own has never been written, so it holds no pointer. */
static void find_present(void *context, struct span range, span_list *present)
{
    const struct inspection *inspection = context;
    uint64_t entries[ENTRIES_AT_ONCE];

    for (uint64_t at = range.start; at < range.end;) {
        size_t count = MIN((range.end - at) / WIRE_PAGE_SIZE, (uint64_t)ENTRIES_AT_ONCE);
        ssize_t length = pread(inspection->pagemap, entries, count * sizeof(entries[0]),
                               (off_t)(at / WIRE_PAGE_SIZE * sizeof(entries[0])));

        if (length < (ssize_t)sizeof(entries[0]))
            return;
        for (size_t i = 0; i < (size_t)length / sizeof(entries[0]); i++, at += WIRE_PAGE_SIZE) {
            if (!(entries[i] & PAGE_PRESENT_OR_SWAPPED) ||
                ((entries[i] & PAGE_OF_A_FILE) && !span_list_holds(&inspection->shared, at)))
                continue;
            if (present->count && vector_last(present)->end == at)
                vector_last(present)->end += WIRE_PAGE_SIZE;
            else
                vector_push(present, (struct span){at, at + WIRE_PAGE_SIZE});
        }
    }
}

struct memory_reader inspection_reader(struct inspection *inspection)
{
    return (struct memory_reader){
        .context = inspection, .find_present = find_present, .read = read_memory};
}

void inspection_release(struct inspection *inspection)
{
    pause_end(&inspection->pause);
    vector_free(&inspection->shared);
    cleanup_descriptor(&inspection->pagemap);
    inspection->pagemap = -1;
}
