/*
 * Follows /tmp/perf-PID.map, in which a process lists the code that it generates. Each line has an
 * address, a size and a name. Most runtimes append to the file, and the JVM writes all of it anew.
 * Anyone can put a file there, and the process can write anything into it.
 */
#pragma once

#include <sys/stat.h>

#include "base/file_view.h"
#include "stack/code_labels.h"

#define PERF_MAP_PATH "/tmp/perf-%u.map"

enum {
    PERF_MAP_MAX_BYTES = 256 << 20,
    PERF_MAP_MAX_LINES = 1 << 21,
    PERF_MAP_MAX_LINE_BYTES = 4096,
    PERF_MAP_TAIL_BYTES = 256,
};

enum perf_map_state {
    PERF_MAP_ABSENT,
    PERF_MAP_UNREADABLE,
    PERF_MAP_FOREIGN, /* another user's, or a link */
    PERF_MAP_STALE,   /* an earlier program with this pid has written it */
    PERF_MAP_READ,
    PERF_MAP_AT_LIMIT,
};

/* A zeroed one has no file, and never finds one. */
struct perf_map {
    const struct file_view *files; /* borrowed */
    uint32_t pid;
    uint32_t inner_pid;
    enum perf_map_state state;
    struct code_labels labels;
    uint32_t rewrites;   /* how often the labels have been emptied */
    bool has_long_lines; /* which were skipped */

    bool is_open;
    int descriptor;
    struct stat status; /* when it was last read */
    uint64_t offset;    /* up to which it has been read */
    uint64_t lines;
    bool is_in_long_line;
    char tail[PERF_MAP_TAIL_BYTES]; /* what lay before `offset`, by which a new version is known */
    uint64_t next_rewrite_ns;
};

/* Reads what is there. If the program `is_new`, and has yet to run, none of that is its own. */
void perf_map_begin(struct perf_map *map, uint32_t pid, const struct file_view *files, bool is_new);
/* Reads what has been written since. It costs one system call if the file is open and unchanged. */
void perf_map_refresh(struct perf_map *map);
void perf_map_free(struct perf_map *map);
