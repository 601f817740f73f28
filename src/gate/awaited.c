#include "gate/awaited.h"

enum {
    CLAIM_TRIES = 256,
    COMMON_ENTRIES = SPLICED_MAX_AWAITED - BUFFER_LANES,
};

_Static_assert(SPLICED_AWAITED_OFFSET + sizeof(awaited_calls) <= SPLICED_ROOM_OFFSET,
               "the linker's script has left room for them");

struct awaited_call *awaited_claim(uint64_t *slot, uint32_t hint)
{
    for (uint32_t try = 0; try < CLAIM_TRIES && !arch_has_shadow_stack(); try++) {
        struct awaited_call *call =
            &awaited_calls[BUFFER_LANES + (hint + try * try) % COMMON_ENTRIES];
        uint64_t none = 0;

        if (__atomic_compare_exchange_n(&call->return_address, &none, *slot, false,
                                        __ATOMIC_ACQUIRE, __ATOMIC_RELAXED)) {
            call->slot = slot;
            return call;
        }
    }
    return NULL;
}
