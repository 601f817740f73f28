/* The report's opening: what was seen, and each way in which that falls short. */
#pragma once

#include "report/text_page.h"

void text_coverage(struct page *page);
void text_coverage_line(struct page *page);
void text_warnings(struct page *page);
