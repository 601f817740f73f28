/* Adds up the chunks of glibc's heap: what is free, who pins that, and which blocks are older. */
#pragma once

#include "resident/glibc/glibc.h"
#include "resident/resident.h"

/* Fills in the reading, and the look's older blocks, pins and figures of glibc. */
void chunk_tally_take(struct glibc_heap *heap, const struct look_request *request,
                      struct look *look, struct heap_reading *reading);
