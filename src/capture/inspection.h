/* A paused process, as a scan needs it: where its roots are, and a way to read its memory. */
#pragma once

#include "base/span.h"
#include "capture/code_map.h"
#include "capture/page_map.h"
#include "capture/pause.h"
#include "scan/scan.h"

struct inspection {
    const struct code_map *code;
    struct pause *pause;
    uint32_t pid;
    uint32_t tid;                      /* a thread that is still */
    const struct wire_exit *exit_call; /* set if a thread has come to the end of exit() */
    bool is_final;                     /* no event will follow, if this try succeeds */
    bool is_last_try;                  /* and none will if it fails */
    bool is_gone;                      /* a read has found that the thread has ended */
    bool lacks_memory;
    uint64_t unchecked_reads; /* since the memory budget was looked at */
    struct page_map pages;
    span_list shared; /* mappings whose pages count although a file backs them */
};

/* What the ledger knows about memory outside the blocks. */
struct heap_knowledge {
    const span_list *allocator_memory;
    const span_list *freed;
    bool whole_heap_known; /* so that nothing else in the allocator's memory is a root */
    bool distrust;         /* blocks may be missing from the ledger anywhere */
};

struct scan_plan inspection_plan(struct inspection *inspection, const struct heap_knowledge *heap);
struct memory_reader inspection_reader(struct inspection *inspection);
