/* The totals and the processes, at the top of the live view. Each function prints whole lines. */
#pragma once

#include "analysis/activity.h"
#include "report/text_page.h"

void activity_print_header(struct page *page, const struct activity *activity);
/* `chosen` is the id of a process, or 0. */
void activity_print_processes(struct page *page, const struct activity *activity, size_t limit,
                              uint64_t chosen);
