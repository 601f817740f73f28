#include "arch/client_requests.h"

#include <sys/param.h>

enum {
    PIECE_BYTES = 1 << 18,
    LEAD_BYTES = 512,    /* the number is stored, or put into a register, within this distance */
    ROTATION_BYTES = 16, /* the first four instructions */
};

static bool is_led_by_any(struct machine_code code, struct span lead, const uint32_t *numbers,
                          size_t count)
{
    uint8_t bytes[LEAD_BYTES];
    size_t size = machine_code_read(code, lead.start, bytes, lead.end - lead.start);

    for (size_t i = 0; i < count; i++) {
        if (client_request_has_number(bytes, size, numbers[i]))
            return true;
    }
    return false;
}

struct client_requests client_requests_find(struct machine_code code, struct span text,
                                            size_t limit, const uint32_t *numbers, size_t count)
{
    const size_t room = PIECE_BYTES + client_request_size - 1;
    AUTO_FREE uint8_t *piece = memory_resize(NULL, room, 1);
    struct client_requests found = {0};

    for (uint64_t start = text.start, size = 1; size && start < text.end; start += PIECE_BYTES) {
        size = machine_code_read(code, start, piece, MIN(room, text.end - start));
        for (const uint8_t *at = piece;
             found.places.count < limit && (at = memmem(at, size - (size_t)(at - piece),
                                                        client_request_code, client_request_size));
             at++) {
            uint64_t address = start + (uint64_t)(at - piece);
            struct span lead = {address - MIN(address - text.start, LEAD_BYTES), address};

            vector_push(&found.places, (struct span){address, address + ROTATION_BYTES});
            found.has_wanted = found.has_wanted || is_led_by_any(code, lead, numbers, count);
        }
    }
    return found;
}
