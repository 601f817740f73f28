/* The report's lists for one process: the largest sites, the peak, and its mappings. */
#pragma once

#include "report/text_page.h"

void text_sites(struct page *page, const struct profile_process *process, bool brief);
