/* A line for each stack, as flamegraph.pl, inferno and speedscope read them. */
#pragma once

#include "report/report.h"

profile_writer folded_write;
diff_writer folded_write_diff;
