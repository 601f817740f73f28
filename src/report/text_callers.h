/* --group callers: the stacks merged from the outermost caller in, shown where they part. */
#pragma once

#include "report/text_page.h"

void text_callers(struct page *page, const struct ranking_request *request);
