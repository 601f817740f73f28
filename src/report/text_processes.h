/* The report's table of processes, and its lists of those that were left out. */
#pragma once

#include "analysis/coverage.h"
#include "report/text_page.h"

void text_processes(struct page *page, const process_order *order);
/* It prints nothing if none were. */
void text_skipped(struct page *page);
