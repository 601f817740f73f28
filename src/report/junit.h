/* JUnit's XML, which CI services show as a list of tests. */
#pragma once

#include "report/report.h"

profile_writer junit_write;
