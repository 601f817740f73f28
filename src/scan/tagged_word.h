/* The address in a word that may have more than an address in it. */
#pragma once

#include "arch/arch.h"
#include "base/span.h"

/* Widens `high` by an extent of memory, if that has addresses of more than the usual bits. */
static inline void tagged_word_note_extent(struct span *high, struct span extent)
{
    if (extent.end >> ARCH_ADDRESS_BITS)
        *high = (struct span){high->end ? high->start : extent.start, extent.end + 1};
}

/*
 * Lock-free lists keep a counter in the bits above an address, and interpreters a type. The lowest
 * of those bits belong to the address only if it then lies in `high`.
 */
static inline uint64_t tagged_word_address(uint64_t word, struct span high)
{
    const uint64_t wide_mask = (UINT64_C(1) << ARCH_WIDE_ADDRESS_BITS) - 1;

    return ARCH_WIDE_ADDRESS_BITS > ARCH_ADDRESS_BITS && span_holds(high, word & wide_mask)
               ? word & wide_mask
               : word & ((UINT64_C(1) << ARCH_ADDRESS_BITS) - 1);
}
