/* Live blocks, as a ledger hands them around and lists them for a scan. */
#pragma once

#include <stdint.h>

#include "base/vector.h"

struct listed_block {
    uint64_t address : 48;
    uint64_t size : 48;
    uint32_t site;
} __attribute__((packed, aligned(8)));

typedef VECTOR(struct listed_block) block_list;

/* Of the heap or of a pool. */
struct any_block {
    uint64_t id;
    uint64_t address;
    uint64_t size;
    uint32_t site;
};

typedef VECTOR(struct any_block) any_block_list;
