/* The largest process in valgrind's massif format, for ms_print and massif-visualizer. */
#pragma once

#include "report/report.h"

profile_writer massif_write;
