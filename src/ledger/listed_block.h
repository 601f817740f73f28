/* A live block, as a ledger lists it for a scan. */
#pragma once

#include <stdint.h>

#include "base/vector.h"

struct listed_block {
    uint64_t address : 48;
    uint64_t size : 48;
    uint32_t site;
} __attribute__((packed, aligned(8)));

typedef VECTOR(struct listed_block) block_list;
