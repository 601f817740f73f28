#include "arch/client_requests.h"

/* Four rotations of rdi that add up to none, and then `xchg rbx, rbx`. */
const uint8_t client_request_code[] = {0x48, 0xc1, 0xc7, 0x03, 0x48, 0xc1, 0xc7, 0x0d, 0x48, 0xc1,
                                       0xc7, 0x3d, 0x48, 0xc1, 0xc7, 0x33, 0x48, 0x87, 0xdb};
const size_t client_request_size = sizeof(client_request_code);

bool client_request_has_number(const uint8_t *code, size_t size, uint32_t number)
{
    return memmem(code, size, &number, sizeof(number)) != NULL;
}
