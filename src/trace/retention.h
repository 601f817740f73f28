/*
 * Chooses which ended processes to keep in a run that may go on for ever, such as that of a
 * selection. A zeroed struct is empty.
 */
#pragma once

#include "trace/traced_process.h"

struct retention {
    VECTOR(struct retained) ended; /* in order of their ends */
    uint64_t forgotten;
};

void retention_add(struct retention *retention, struct traced_process *process);

/* Destroys the ended processes that are neither among the latest nor among the largest. */
void retention_trim(struct retention *retention, traced_processes *processes,
                    struct capture *capture);

/* What is missing from a profile, or NULL. The caller frees it. */
char *retention_describe(const struct retention *retention);
