/* Which ended processes a run with no end of its own keeps. A zeroed one is empty. */
#pragma once

#include "trace/traced_process.h"

struct retention {
    VECTOR(struct retained) ended; /* in order of their ends */
    uint64_t forgotten;
};

void retention_add(struct retention *retention, struct traced_process *process);

/* Destroys those that are too many. */
void retention_trim(struct retention *retention, traced_processes *processes,
                    struct capture *capture);

/* What is missing from a profile, or NULL. The caller frees it. */
char *retention_describe(const struct retention *retention);
