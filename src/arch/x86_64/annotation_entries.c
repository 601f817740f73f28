#include "arch/annotation_entries.h"

#include <sys/param.h>

enum {
    REACH = 256, /* they all lie just before the probe */
    LANDING_PAD_BYTES = 4,
};

void annotation_entries_find(struct machine_code code, uint64_t probe, uint64_t *entries,
                             size_t count)
{
    static const uint8_t opening[] = {0xf3, 0x0f, 0x1e, 0xfa, 0x41, 0xb9};
    const struct segment *segment = machine_code_segment_at(code, probe);
    uint64_t start = segment ? probe - MIN(probe - segment->address, REACH) : probe;
    uint8_t bytes[REACH];
    size_t size = machine_code_read(code, start, bytes, probe - start);
    uint32_t number;

    for (size_t at = 0; at + sizeof(opening) + sizeof(number) <= size; at++) {
        memcpy(&number, bytes + at + sizeof(opening), sizeof(number));
        if (memcmp(bytes + at, opening, sizeof(opening)) == 0 && number < count)
            entries[number] = start + at + LANDING_PAD_BYTES;
    }
}
