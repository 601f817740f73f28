/* The report's sections for one process: its largest sites, its resident memory and its peak. */
#pragma once

#include "analysis/coverage.h"
#include "report/text_page.h"

/* Whether the lists that these options ask for make sense for several processes together. */
bool text_sites_can_merge(const struct text_options *options);
/* For one process, or for the workers of one program. */
void text_sites(struct page *page, const process_order *workers, bool brief);
