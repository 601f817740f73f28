/* Makes the profile of a running process, or of a core file, with no trace. */
#pragma once

#include "base/progress.h"
#include "control/pause.h"
#include "profile/profile.h"

struct inspector_options {
    uint32_t pid;
    const char *core_path; /* in place of a pid */
    bool scans;            /* a core is always scanned */
    uint64_t max_pause_ns; /* 0 for none */
    struct interruptions interruptions;
    struct progress *progress;
    void (*on_notice)(const char *text);
};

/* SIGCHLD must be blocked. A scan that fails leaves a note, and is no error. */
struct profile *inspector_run(const struct inspector_options *options, struct error *error);
