/* The text report, with its answer on the first screen. docs/report.md explains how to read it. */
#pragma once

#include "report/report.h"

void text_report_write(FILE *out, const struct profile *profile,
                       const struct text_options *options);
