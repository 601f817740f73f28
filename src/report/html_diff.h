/* A diff's data for the page. src/page/data.d.ts describes it. */
#pragma once

#include "report/report.h"

diff_writer html_write_diff;
