/* How the daemon was set up. Each of its parts reads this, and none changes it. */
#pragma once

#include "analysis/folding.h"
#include "daemon/dump_folder.h"
#include "trace/tracer.h"

enum {
    /* Of the cases with uprobes, and again of those with a splice. One more serves all carried
     * gates. */
    DAEMON_MAX_CASE_TRACERS = 4
};

struct daemon_options {
    uint64_t interval_ns;
    uint64_t window_ns;
    uint64_t least_growth;
    struct tracer_options tracer; /* Its sample interval applies only where there is a gate. */
    const struct folding_options *folding;
    struct dump_folder *folder;
    void (*say)(const char *format, ...) __attribute__((format(printf, 1, 2)));
};
