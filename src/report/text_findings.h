/* The report's section of bad frees and other findings. */
#pragma once

#include "analysis/failures.h"
#include "report/text_page.h"

/* It prints nothing if there are none, or if the page has listed them already. */
void text_findings(struct page *page);
/* Only the entries. */
void text_finding_list(struct page *page, const failure_list *findings, size_t fitting);

/* The lines that say which processes have a finding, or any other failure. */
void text_failure_processes(struct page *page, const struct failure *failure, size_t column);
