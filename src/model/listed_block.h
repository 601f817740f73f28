/* Live blocks, as a ledger hands them around and lists them for a scan. */
#pragma once

#include <stdint.h>

#include "arch/arch.h"
#include "base/vector.h"

struct listed_block {
    uint64_t address : ARCH_ADDRESS_BITS + 1;
    uint64_t size : ARCH_ADDRESS_BITS + 1;
    uint32_t site : 31;
    uint32_t is_inherited : 1; /* it was allocated before the process was forked */
} __attribute__((packed, aligned(8)));

typedef VECTOR(struct listed_block) block_list;

/* What decides whether a heap is worth a scan, and whether a scan still describes it. */
struct heap_state {
    uint64_t blocks;
    uint64_t allocations; /* without those before a fork */
    uint64_t changes;     /* while this stays, so do the blocks */
    bool is_resizing;     /* a thread is inside realloc */
};

/* A block of the heap or of a pool. */
struct any_block {
    uint64_t id;
    uint64_t address;
    uint64_t size;
    uint32_t site;
};

typedef VECTOR(struct any_block) any_block_list;
