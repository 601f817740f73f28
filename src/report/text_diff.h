/* What grew and what shrank between two dumps, as text. */
#pragma once

#include "report/report.h"

diff_writer text_write_diff;
