/* The report's totals of lost, growing and steady memory, and the evidence under an entry. */
#pragma once

#include "report/text_page.h"

void text_totals(struct page *page);
/* Continues the line with "held by the global cache", or the like. */
void text_root(struct page *page, const struct profile_holder *holder);
/* Prints the lines under an entry on its growth, and on what holds it or what it holds. */
void text_evidence(struct page *page, const struct profile_process *process,
                   const struct site_group *group, enum sort_key key, size_t column);
