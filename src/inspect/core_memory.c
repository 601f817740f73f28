#include "inspect/core_memory.h"

#include <errno.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    BUFFER_BYTES = 128 << 10, /* small enough to stay in the processor's cache */
    /* zstd and cp put a hole in the place of any run of zeros that is this long. */
    LONG_RUN_BYTES = 64 << 10,
};

static const unsigned char zeros[ARCH_MIN_PAGE_BYTES];

/* This is done once, since a search for a hole takes as long as the data before it is large. */
static span_list find_data(const struct core_file *core)
{
    span_list data = {0};

    for (uint64_t at = 0; at < core->size; at = vector_last(&data)->end) {
        off_t start = lseek(core->descriptor, (off_t)at, SEEK_DATA);

        if (start < 0 && errno == ENXIO)
            break;

        off_t end = start < (off_t)at ? -1 : lseek(core->descriptor, start, SEEK_HOLE);
        if (end < 0 || end <= start || data.count == CORE_MAX_DATA_RUNS)
            vector_push(&data, (struct span){at, core->size});
        else
            vector_push(&data, (struct span){(uint64_t)start, (uint64_t)end});
    }
    return data;
}

struct core_memory core_memory_open(const struct core_file *core, const struct proc_maps *maps)
{
    struct core_memory memory = {core, maps, find_data(core),
                                 .buffer = memory_zeroed(1, BUFFER_BYTES)};

    for (size_t inode = 0; inode <= interner_count(&core->notes.paths); inode++)
        vector_push(&memory.files, -1);
    return memory;
}

void core_memory_close(struct core_memory *memory)
{
    vector_free(&memory->data);
    vector_free(&memory->files);
    free(memory->buffer);
}

const struct core_segment *core_memory_segment_at(const struct core_memory *memory,
                                                  uint64_t address)
{
    const struct core_segment *segment = vector_floor(&memory->core->segments, start, address);

    return segment && address < segment->end ? segment : NULL;
}

/* Returns how many bytes there were. */
static size_t read_at(int descriptor, uint64_t offset, void *buffer, size_t size)
{
    size_t done = 0;

    while (done < size) {
        ssize_t length =
            pread(descriptor, (char *)buffer + done, size - done, (off_t)(offset + done));

        if (length <= 0)
            break;
        done += (size_t)length;
    }
    return done;
}

bool core_memory_read_stored(const struct core_memory *memory, uint64_t address, void *buffer,
                             size_t size)
{
    const struct core_segment *segment = core_memory_segment_at(memory, address);
    uint64_t into = segment ? address - segment->start : 0;

    return segment && into < segment->stored_bytes && size <= segment->stored_bytes - into &&
           read_at(memory->core->descriptor, segment->offset + into, buffer, size) == size;
}

/* A mapping shows zeros from the end of its file to the end of that page. */
static bool read_file(const struct core_memory *memory, const struct proc_mapping *mapping,
                      uint64_t address, void *buffer, size_t size)
{
    int file = memory->files.items[mapping->inode];
    uint64_t offset = mapping->file_offset + (address - mapping->start);

    if (file < 0 || mapping->shared)
        return false;

    size_t length = read_at(file, offset, buffer, size);
    memset((char *)buffer + length, 0, size - length);
    return length && offset + size <= roundup(offset + length, ARCH_MIN_PAGE_BYTES);
}

/* A page that was cut off may have differed from its file, so the file is no substitute for it. */
bool core_memory_read(const struct core_memory *memory, uint64_t address, void *buffer, size_t size,
                      bool must_be_readable)
{
    for (char *next = buffer; size;) {
        const struct proc_mapping *mapping = proc_maps_find(memory->maps, address);
        const struct core_segment *segment = core_memory_segment_at(memory, address);
        uint64_t written_end = segment ? segment->start + segment->written_bytes : 0;

        if (!mapping || (must_be_readable && !mapping->readable))
            return false;

        bool is_written = address < written_end;
        size_t part = MIN(size, (is_written ? written_end : mapping->end) - address);
        if (is_written ? !core_memory_read_stored(memory, address, next, part)
                       : !read_file(memory, mapping, address, next, part))
            return false;
        address += part;
        next += part;
        size -= part;
    }
    return true;
}

/* `first` is the first span of the list that may be extended. */
static void add_span(span_list *list, size_t first, struct span span)
{
    if (list->count > first && vector_last(list)->end == span.start)
        vector_last(list)->end = span.end;
    else
        vector_push(list, span);
}

static bool is_long_run_of_zeros(const struct core_memory *memory, uint64_t offset)
{
    for (uint64_t at = offset; at < offset + LONG_RUN_BYTES; at += sizeof(zeros)) {
        if (read_at(memory->core->descriptor, at, memory->buffer, sizeof(zeros)) != sizeof(zeros) ||
            memcmp(memory->buffer, zeros, sizeof(zeros)) != 0)
            return false;
    }
    return true;
}

/*
 * The kernel leaves a hole for each untouched page. But a pipe or a copy can fill the holes with
 * zeros, and a tool may later make new ones that only roughly match. Such a tool leaves no long run
 * of zeros, so a file with both a hole and such a run is as the kernel wrote it.
 */
bool core_memory_has_exact_holes(const struct core_memory *memory)
{
    struct stat status;

    if (memory->core->is_from_debugger || memory->data.count < 2 ||
        memory->data.count > CORE_MAX_DATA_RUNS || fstat(memory->core->descriptor, &status) != 0 ||
        status.st_blksize > ARCH_MIN_PAGE_BYTES)
        return false;
    VECTOR_FOR_EACH(data, &memory->data) {
        for (uint64_t at = data->start; at + LONG_RUN_BYTES <= data->end; at += LONG_RUN_BYTES) {
            if (is_long_run_of_zeros(memory, at))
                return true;
        }
    }
    return false;
}

/* `bytes` are those at `address`, and lie in one page. */
static bool is_skipped(const struct core_memory *memory, uint64_t address, const void *bytes,
                       size_t size, unsigned skipped)
{
    unsigned char original[ARCH_MIN_PAGE_BYTES];

    if (skipped & CORE_SKIP_ZEROS && memcmp(bytes, zeros, size) == 0)
        return true;
    return skipped & CORE_SKIP_FILES_OWN &&
           read_file(memory, proc_maps_find(memory->maps, address), address, original, size) &&
           memcmp(bytes, original, size) == 0;
}

/* Pages that cannot be read are kept, so that whoever reads them next notices. */
static void add_unskipped_pages(const struct core_memory *memory, struct span range,
                                unsigned skipped, span_list *found)
{
    size_t first = found->count;

    for (uint64_t at = range.start; at < range.end;) {
        size_t size = MIN(range.end - at, BUFFER_BYTES - at % ARCH_MIN_PAGE_BYTES);
        bool is_read = core_memory_read_stored(memory, at, memory->buffer, size);

        for (size_t done = 0, part; done < size; done += part, at += part) {
            part = MIN(size - done, ARCH_MIN_PAGE_BYTES - at % ARCH_MIN_PAGE_BYTES);
            if (!is_read || !is_skipped(memory, at, memory->buffer + done, part, skipped))
                add_span(found, first, (struct span){at, at + part});
        }
    }
}

static uint64_t next_segment_start(const struct core_file *core, uint64_t address)
{
    const struct core_segment *before = vector_floor(&core->segments, start, address);
    size_t index = before ? (size_t)(before - core->segments.items) + 1 : 0;

    return index < core->segments.count ? core->segments.items[index].start : UINT64_MAX;
}

/* A debugger does not align segments in the file, so a page can be data only in part. */
uint64_t core_memory_find(const struct core_memory *memory, struct span range, unsigned skipped,
                          span_list *found)
{
    const struct core_segment *segment = core_memory_segment_at(memory, range.start);

    if (!segment)
        return MIN(range.end, next_segment_start(memory->core, range.start));

    uint64_t reached = MIN(range.end, segment->end);
    uint64_t end = MIN(reached - segment->start, segment->stored_bytes);
    for (uint64_t at = range.start - segment->start; at < end;) {
        const struct span *data = span_list_from(&memory->data, segment->offset + at);

        if (!data || data->start >= segment->offset + end)
            break;

        uint64_t first = MAX(data->start, segment->offset) - segment->offset;
        uint64_t last = MIN(end, roundup(data->end - segment->offset, ARCH_MIN_PAGE_BYTES));
        struct span pages = {segment->start + MAX(at, first - first % ARCH_MIN_PAGE_BYTES),
                             segment->start + last};
        if (skipped)
            add_unskipped_pages(memory, pages, skipped, found);
        else
            vector_push(found, pages);
        at = last;
    }
    return reached;
}
