#include "object/distant_branches.h"

enum {
    CHUNK_BYTES = 1 << 20,
    OPCODE_JUMP = 0xe9, /* and a call is the one before */
    OPCODE_ESCAPE = 0x0f,
};

void distant_branches_visit(const struct object *object, struct address_range targets,
                            branch_visitor *visitor, void *context)
{
    AUTO_FREE uint8_t *bytes = memory_resize(NULL, 1, CHUNK_BYTES);

    VECTOR_FOR_EACH(segment, &object->code) {
        /* Chunks overlap, so that no branch is split. */
        for (uint64_t done = 0; done < segment->size; done += CHUNK_BYTES - 8) {
            uint64_t address = segment->address + done;
            size_t size = object_read_code(object, address, bytes, CHUNK_BYTES);

            for (size_t at = 1; at + 5 <= size; at++) {
                bool is_conditional = bytes[at - 1] == OPCODE_ESCAPE && (bytes[at] & 0xf0) == 0x80;
                int32_t distance;

                if ((bytes[at] | 1) != OPCODE_JUMP && !is_conditional)
                    continue;
                memcpy(&distance, bytes + at + 1, sizeof(distance));

                uint64_t target = address + at + 5 + (uint64_t)(int64_t)distance;
                if (address_range_holds(targets, target))
                    visitor(context, address + at - is_conditional, target);
            }
        }
    }
}
