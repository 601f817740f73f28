/* A scanned process's blocks and pointers, as a .heapsnapshot for Chrome's DevTools. */
#pragma once

#include <stdio.h>

#include "analysis/folding.h"

/* The scanned process with the most live bytes, or NULL. */
const struct profile_process *heap_snapshot_subject(const struct profile *profile);

void heap_snapshot_write(FILE *out, const struct profile *profile,
                         const struct profile_process *process,
                         const struct folding_options *options);
