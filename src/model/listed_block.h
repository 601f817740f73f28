/* Live blocks and mappings, as a ledger hands them around and lists them for a scan or a look. */
#pragma once

#include <stdint.h>

#include "arch/arch.h"
#include "base/span.h"
#include "model/event.h"

enum {
    LISTED_ADDRESS_BITS = (ARCH_WIDE_ADDRESS_BITS + 3) / 4 * 4
};

struct listed_block {
    uint64_t address : LISTED_ADDRESS_BITS;
    uint64_t size : 96 - LISTED_ADDRESS_BITS;
    uint32_t site : 31;
    uint32_t is_inherited : 1; /* it was allocated before the process was forked */
} __attribute__((packed, aligned(8)));

typedef VECTOR(struct listed_block) block_list;

/* What decides whether a heap is worth a scan, and whether a scan still describes it. */
struct heap_state {
    uint64_t blocks;
    uint64_t allocations; /* without those before a fork */
    uint64_t changes;     /* while this stays, so do the blocks */
    uint64_t resident_bytes;
    bool grows_unseen; /* resident memory has risen at a time when the traced bytes have not */
    bool is_resizing;  /* a thread is inside realloc */
};

/* A block of the heap or of a pool. */
struct any_block {
    uint64_t id;
    uint64_t address;
    uint64_t size;
    uint32_t site;
};

typedef VECTOR(struct any_block) any_block_list;

/* A piece of a mapping that the program has made itself. */
struct listed_mapping {
    struct span span;
    uint64_t id; /* which its other pieces have too */
    uint32_t site;
    bool may_be_lost; /* only a pointer into it can lead there, and the process has made it */
};

typedef VECTOR(struct listed_mapping) mapping_list;

/* A sampled page fault. */
struct touch {
    uint64_t address;
    uint64_t time_ns;
    uint64_t bytes; /* that it stands for */
    struct stack_id stack;
};

typedef VECTOR(struct touch) touch_list;
