/* The report's sections on resident memory and on older blocks, and the report of an inspection. */
#pragma once

#include "report/text_page.h"

/* Prints nothing if no look was taken. `names_process` is for where its own heading is not above.
 */
void text_resident(struct page *page, const struct profile_process *process, bool names_process);
/* Prints nothing unless they are a notable part of the heap, or some are lost. */
void text_older(struct page *page, const struct profile_process *process, size_t fitting);
void text_inspection(struct page *page, const struct profile_process *process);

/* Whether so much of its heap is free that the blocks which pin that are worth listing. */
bool text_resident_is_fragmented(const struct profile_process *process);
