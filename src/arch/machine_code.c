#include "arch/machine_code.h"

#include <sys/param.h>
#include <unistd.h>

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
