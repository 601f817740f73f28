/* Has the kernel sample a process's page faults, with a perf event for each of its threads. */
#pragma once

#include "source/uprobes/links.h"

enum {
    TOUCHES_MAX_THREADS = 1024
};

/* Adds the events to `links`. Returns what is missing as a note for the user, or NULL. */
const char *touches_sample(struct bpf_program *program, uint32_t pid, link_list *links);
