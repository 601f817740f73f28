/* The sections that list a line or a finding once for all processes, and open a report that fails.
 */
#pragma once

#include "analysis/failures.h"
#include "report/text_page.h"

/* A section for each condition that has not passed, and the option that would change that. */
void text_failures(struct page *page, const struct judgement *judgement);

/* The heap's lost blocks, if several processes have some. */
void text_lost_together(struct page *page);
