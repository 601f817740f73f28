/* The text report, with its answer on the first screen. docs/report.md explains how to read it. */
#pragma once

#include <stdio.h>

#include "analysis/grouping.h"

struct text_options {
    size_t top; /* entries in each list; 0 fits them to one screen */
    enum sort_key sort;
    enum grouping grouping;
    enum storage storage; /* of the main lists */
    struct folding_options folding;
    bool colour;
    bool unicode;
    bool is_live; /* the page is served, and follows the run */
    size_t width;
};

void text_report_write(FILE *out, const struct profile *profile,
                       const struct text_options *options);
/* The site must be one of the process's. */
void text_site_write(FILE *out, const struct profile *profile,
                     const struct profile_process *process, const struct profile_site *site,
                     const struct text_options *options);
