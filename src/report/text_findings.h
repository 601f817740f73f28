/* The report's section on bad frees, uses after close and escaped blocks. */
#pragma once

#include "report/text_page.h"

void text_findings(struct page *page);
