/*
 * A file for --suppressions that excuses this run's leaks and findings, and little else. It names
 * functions only, so it outlasts a rebuild.
 */
#pragma once

#include "report/report.h"

profile_writer suppression_file_write;
