/*
 * What an ELF core file says about its process, as the kernel or a debugger has written it. The
 * file is not trusted: whatever is given here has been checked. Its memory is left in the file.
 */
#pragma once

#include <time.h>

#include "base/error.h"
#include "object/core_notes.h"

enum {
    CORE_MAX_SEGMENTS = 1 << 21,
    CORE_MAX_NOTE_BYTES = 1 << 30, /* and no more than elf_allowance gives the file */
};

/* One mapping. Its addresses and both of its sizes are whole pages. */
struct core_segment {
    uint64_t start;
    uint64_t end;
    uint64_t offset;        /* in the core */
    uint64_t written_bytes; /* from its start on. The writer has left out the rest. */
    uint64_t stored_bytes;  /* fewer than that if the core is cut short */
    bool readable;
    bool writable;
    bool executable;
};

struct core_file {
    int descriptor;
    uint64_t size;
    uint64_t lost_bytes; /* that are missing at its end */
    time_t written_at;
    /* A debugger lists only the mappings that it writes, and calls them all readable. */
    bool is_from_debugger;
    VECTOR(struct core_segment) segments; /* in order and apart */
    struct core_notes notes;              /* with at least one thread */
};

/* Close it even after a failure. */
bool core_file_open(struct core_file *core, const char *path, struct error *error);
void core_file_close(struct core_file *core);
