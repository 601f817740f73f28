#include "arch/client_requests.h"

#include "arch/aarch64/decoder.h"

/* Four rotations of x12 that add up to none, and then `orr x10, x10, x10`. */
const uint8_t client_request_code[] = {0x8c, 0x0d, 0xcc, 0x93, 0x8c, 0x35, 0xcc, 0x93, 0x8c, 0xcd,
                                       0xcc, 0x93, 0x8c, 0xf5, 0xcc, 0x93, 0x4a, 0x01, 0x0a, 0xaa};
const size_t client_request_size = sizeof(client_request_code);

/* It is put into a register of either width. */
bool client_request_has_number(const uint8_t *code, size_t size, uint32_t number)
{
    for (size_t at = 0; at + INSTRUCTION_BYTES <= size; at += INSTRUCTION_BYTES) {
        if ((code_at(code + at) & 0x7fffffe0) == (0x52800000 | number << 5))
            return true;
    }
    return false;
}
