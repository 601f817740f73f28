/* The CPython of one process, with the addresses that it has there. */
#pragma once

#include "object/python_build.h"
#include "stack/code_map.h"

struct python_runtime {
    const char *obstacle; /* see struct python_build. It lasts until the code map changes. */
    unsigned minor;       /* 0 unless it has an interpreter that memtrace can read */
    struct python_layout layout;
    uint64_t tables[PYTHON_DOMAINS]; /* all are 0 unless each was found */
    uint32_t arena_bytes;
};

/* Of several interpreters, it takes the first. */
struct python_runtime python_runtime_find(const struct code_map *code);
