/* The report's sections on what a program has said through memtrace.h. */
#pragma once

#include "report/text_page.h"

void text_named_totals(struct page *page, const named_totals_list *list, const char *title,
                       const char *caveat);
void text_ticks(struct page *page, const struct profile_process *process);
void text_adaptations(struct page *page, const struct profile_process *process);
