#include "arch/annotation_entries.h"

#include "arch/aarch64/decoder.h"

enum {
    REACH = 256, /* they all lie just before the probe */
};

#define CODE_SET_NUMBER 0x52800005U /* mov w5, NUMBER */

void annotation_entries_find(struct machine_code code, uint64_t probe, uint64_t *entries,
                             size_t count)
{
    for (uint64_t address = probe - REACH; address != probe; address += INSTRUCTION_BYTES) {
        uint32_t opening[2] = {0, 0};

        machine_code_read(code, address, opening, sizeof(opening));

        uint32_t number = opening[1] >> 5 & UINT16_MAX;
        if (opening[0] == CODE_CALL_PAD && opening[1] == (CODE_SET_NUMBER | number << 5) &&
            number < count)
            entries[number] = address + INSTRUCTION_BYTES;
    }
}
