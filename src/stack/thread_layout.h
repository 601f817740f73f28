/* Where a process's libc keeps what memtrace reads of each thread. */
#pragma once

#include "stack/code_map.h"

/* The offsets count from the thread pointer. */
struct thread_layout {
    bool is_known; /* on some processors that takes libc itself, which may be yet to come */
    bool has_musl;
    int32_t record;        /* libc's record of the thread */
    uint32_t record_bytes; /* as far as that may be read */
    int32_t tid;
    int32_t keys; /* the data of pthread_getspecific */
};

struct thread_layout thread_layout_find(const struct code_map *code);
