#include "arch/distant_branches.h"

enum {
    CHUNK_BYTES = 1 << 20,
    OPCODE_JUMP = 0xe9, /* a call's opcode differs only in the lowest bit */
    OPCODE_ESCAPE = 0x0f,
};

void distant_branches_visit(struct machine_code code, struct span targets, branch_visitor *visitor,
                            void *context)
{
    AUTO_FREE uint8_t *bytes = memory_resize(NULL, 1, CHUNK_BYTES);

    VECTOR_FOR_EACH(segment, code.segments) {
        /* Chunks overlap, so that no branch is split. */
        for (uint64_t done = 0; done < segment->size; done += CHUNK_BYTES - 8) {
            uint64_t address = segment->address + done;
            size_t size = machine_code_read(code, address, bytes, CHUNK_BYTES);

            for (size_t at = 1; at + 5 <= size; at++) {
                bool is_conditional = bytes[at - 1] == OPCODE_ESCAPE && (bytes[at] & 0xf0) == 0x80;
                int32_t distance;

                if ((bytes[at] | 1) != OPCODE_JUMP && !is_conditional)
                    continue;
                memcpy(&distance, bytes + at + 1, sizeof(distance));

                uint64_t target = address + at + 5 + (uint64_t)(int64_t)distance;
                if (span_holds(targets, target))
                    visitor(context, address + at - is_conditional, target);
            }
        }
    }
}
