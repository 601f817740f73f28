/* A paused process, as a scan needs it: its threads, its mappings, and a way to read them. */
#pragma once

#include "control/pause.h"
#include "inspect/shared_memory.h"
#include "inspect/side_stacks.h"
#include "proc/page_map.h"
#include "proc/procfs.h"
#include "scan/scan.h"
#include "stack/code_map.h"

enum scan_occasion {
    SCAN_IN_PASSING,  /* the process runs on, and so does its trace */
    SCAN_BEFORE_EXEC, /* which may yet fail */
    SCAN_AT_END,      /* no event will follow, if this try succeeds */
};

struct inspection {
    const struct code_map *code;
    const struct side_stacks *side_stacks;
    const address_list *fork_locals;
    struct pause *pause;
    uint32_t pid;
    uint32_t tid; /* a thread that is still */
    enum scan_occasion occasion;
    bool is_last_try; /* no event will follow, even if it fails */
    bool is_gone;     /* a read has found that the thread has ended */
    bool lacks_memory;
    const char *unread;       /* what may hold pointers and could not be read, or NULL */
    uint64_t unchecked_reads; /* since the memory budget was looked at */
    struct proc_maps maps;
    struct page_map pages;
    struct shared_memory shared;
    int forced_memory; /* /proc/PID/mem, once a protected page has been met, or else -1 */
};

/* It must be closed, whether or not it has been opened. The caller sets the first three members. */
struct inspection inspection_begin(uint32_t pid, enum scan_occasion occasion, struct pause *pause);
/* For a pause that holds. */
bool inspection_open(struct inspection *inspection, struct error *error);
void inspection_close(struct inspection *inspection);

/*
 * For a page at most. Fails where the process itself could not read, and on an anonymous page that
 * does not exist: one of its paused threads may be the one to supply that, through userfaultfd.
 */
bool inspection_read(struct inspection *inspection, uint64_t address, void *buffer, size_t size);
bool inspection_has_page(struct inspection *inspection, uint64_t page);
bool inspection_should_stop(struct inspection *inspection);

/* It also reads protected pages, and shared ones that are not in the process's page table. */
struct memory_reader inspection_reader(struct inspection *inspection);
