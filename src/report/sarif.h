/* SARIF 2.1.0, which code scanning services show beside the source. */
#pragma once

#include "report/report.h"

profile_writer sarif_write;
