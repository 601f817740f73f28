#include "arch/client_requests.h"

#include <sys/param.h>

enum {
    PIECE_BYTES = 1 << 18,
    LEAD_BYTES = 512, /* the number is stored, or put into a register, within this distance */
};

/* Four rotations of rdi that add up to none, and then `xchg rbx, rbx`. */
static const uint8_t request[] = {0x48, 0xc1, 0xc7, 0x03, 0x48, 0xc1, 0xc7, 0x0d, 0x48, 0xc1,
                                  0xc7, 0x3d, 0x48, 0xc1, 0xc7, 0x33, 0x48, 0x87, 0xdb};

static bool piece_has(const uint8_t *piece, size_t size, const uint32_t *numbers, size_t count)
{
    for (const uint8_t *at = piece;
         (at = memmem(at, size - (size_t)(at - piece), request, sizeof(request))); at++) {
        size_t lead = MIN((size_t)(at - piece), (size_t)LEAD_BYTES);

        for (size_t i = 0; i < count; i++) {
            if (memmem(at - lead, lead, &numbers[i], sizeof(numbers[i])))
                return true;
        }
    }
    return false;
}

bool client_requests_exist(struct machine_code code, const uint32_t *numbers, size_t count)
{
    const size_t overlap = LEAD_BYTES + sizeof(request);
    AUTO_FREE uint8_t *piece = memory_resize(NULL, PIECE_BYTES + overlap, 1);

    VECTOR_FOR_EACH(segment, code.segments) {
        for (uint64_t done = 0, size = 1; size && done < segment->size; done += PIECE_BYTES) {
            size = machine_code_read(code, segment->address + done, piece, PIECE_BYTES + overlap);
            if (piece_has(piece, size, numbers, count))
                return true;
        }
    }
    return false;
}
