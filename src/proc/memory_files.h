/*
 * The memfd and tmpfs files that a process has open. They take memory, but the kernel counts them
 * as resident only where they are mapped. Descriptors 0 to 2 are left out, since others have chosen
 * where those lead.
 */
#pragma once

#include "base/word_map.h"
#include "proc/procfs.h"

enum {
    MEMORY_FILES_LIMIT = 4096
};

struct memory_file {
    uint64_t key; /* from its device and inode */
    uint32_t descriptor;
    uint64_t bytes;
};

/* It starts zeroed. */
struct memory_files {
    WORD_MAP(struct memory_file) files;
    WORD_MAP(struct known_device) devices;
    uint32_t next_descriptor;
    bool has_seen_all; /* every descriptor has had its turn */
    bool reached_limit;
    int64_t gained_bytes; /* by all files together, beyond what they had when that first held */
};

/* All of them, at once. */
struct memory_files memory_files_list(uint32_t tid);
/*
 * Measures the known files again, and looks at the next `count` descriptors for new ones. No
 * descriptor is as high as `room`.
 */
void memory_files_update(struct memory_files *files, uint32_t tid, uint32_t room, uint32_t count);
/* Its path, which the caller frees, or NULL. */
char *memory_file_name(uint32_t tid, const struct memory_file *file);
void memory_files_free(struct memory_files *files);
