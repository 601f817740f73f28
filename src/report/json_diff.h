/* The difference of two dumps, as JSON. docs/diff.md describes it. */
#pragma once

#include "report/report.h"

diff_writer json_write_diff;
