#include "arch/machine_code.h"

#include <sys/param.h>
#include <unistd.h>

enum {
    CHUNK_BYTES = 1 << 20,
    CHUNK_OVERLAP = 16,
};

const struct segment *machine_code_segment_at(struct machine_code code, uint64_t address)
{
    VECTOR_FOR_EACH(segment, code.segments) {
        if (address - segment->address < segment->size)
            return segment;
    }
    return NULL;
}

size_t machine_code_read(struct machine_code code, uint64_t address, void *buffer, size_t size)
{
    const struct segment *segment = machine_code_segment_at(code, address);

    if (!segment)
        return 0;

    uint64_t within = address - segment->address;
    ssize_t length = pread(code.descriptor, buffer, MIN(size, segment->size - within),
                           (off_t)(segment->file_offset + within));
    return length > 0 ? (size_t)length : 0;
}

void machine_code_search(struct machine_code code, code_searcher *searcher, void *context)
{
    AUTO_FREE uint8_t *bytes = memory_resize(NULL, 1, CHUNK_BYTES);

    VECTOR_FOR_EACH(segment, code.segments) {
        for (uint64_t done = 0; done < segment->size; done += CHUNK_BYTES - CHUNK_OVERLAP) {
            uint64_t address = segment->address + done;

            searcher(context, address, bytes, machine_code_read(code, address, bytes, CHUNK_BYTES));
        }
    }
}

const uint8_t *code_reader_peek(struct code_reader *reader, uint64_t address, size_t wanted,
                                size_t *size)
{
    uint64_t offset = address - reader->buffer_address;

    if (offset >= reader->buffer_size || reader->buffer_size - offset < wanted) {
        reader->buffer_address = address;
        reader->buffer_size =
            machine_code_read(reader->code, address, reader->buffer, sizeof(reader->buffer));
        offset = 0;
    }
    *size = reader->buffer_size - offset;
    return reader->buffer + offset;
}
