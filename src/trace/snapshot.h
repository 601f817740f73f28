/*
 * A copy of every ledger at one moment. Taking it is quick, and is all that the tracing thread
 * does; naming its frames and judging its scans are slow, and happen elsewhere.
 */
#pragma once

#include "capture/capture.h"
#include "ledger/ledger.h"
#include "trace/namer.h"
#include "trace/traced_process.h"

struct snapshot;

struct snapshot *snapshot_take(const struct capture *capture, const traced_processes *processes,
                               const struct ledger_group *group, uint64_t time_ns);
/* Takes the note over. */
void snapshot_add_note(struct snapshot *snapshot, char *note);

/*
 * Consumes the snapshot. The capture and the ledgers' labels must still exist, but the profile that
 * results depends on neither.
 */
struct profile *snapshot_into_profile(struct snapshot *snapshot, struct namer *namer,
                                      struct symbolizer *symbolizer, struct progress *progress);
