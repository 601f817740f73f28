/* The files that a process has mapped now, for a look at it without a trace. */
#pragma once

#include "stack/code_map.h"

struct mapped_files {
    struct object_store store;
    struct code_map code;
};

/* They are empty if the process is gone. */
/* `policy` may be NULL. */
struct mapped_files *mapped_files_open(uint32_t pid, const struct probe_policy *policy);
void mapped_files_close(struct mapped_files *files);
