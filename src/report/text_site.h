/* Prints one site with every figure and frame. */
#pragma once

#include "report/text_page.h"

/* In both, the site must be one of the process's. */
void text_site(struct page *page, const struct profile_process *process,
               const struct profile_site *site);
void text_site_write(FILE *out, const struct profile *profile,
                     const struct profile_process *process, const struct profile_site *site,
                     const struct text_options *options);
