/* Estimates what a scan will take, before the process is paused for it. */
#pragma once

#include "capture/process.h"

/*
 * Fails if the scan could not succeed within the limits, and else tells the user of a long pause.
 * `frees_table` says that the ledger gives up its table of blocks for the scan.
 */
bool scan_forecast_check(const struct process *process, bool is_dying, bool frees_table,
                         struct error *error);
/* Says that a scan needs more memory than the budget has, and returns false. */
bool scan_forecast_refuse_memory(struct error *error);
