/* Multi-uprobe links through the bare system call: libbpf knows them only from 1.3 on. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    MULTI_LINK_ATTACH_TYPE = 48 /* BPF_TRACE_UPROBE_MULTI */
};

struct multi_link_request {
    int program;
    const char *path;
    const uint64_t *offsets;
    const uint64_t *semaphore_offsets; /* may be NULL */
    const uint64_t *cookies;
    uint32_t count;
    int32_t pid; /* never 0, which would probe every process */
};

/* Returns a descriptor, or -1 and errno. */
int multi_link_create(const struct multi_link_request *request);

/* Whether the kernel has them, with a pid filter that covers all of a process's threads. */
bool multi_links_work(void);
