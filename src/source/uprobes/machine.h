/* What tracing needs of this machine. Behaviour is probed; versions are not trusted. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

struct machine_check {
    const char *name;
    const char *when_passed;
    bool needs_earlier; /* it means nothing once an earlier check has failed */
    bool (*run)(struct error *error);
};

/* Those for BPF. */
extern const struct machine_check machine_checks[];
extern const size_t machine_check_count;

bool machine_can_trace(struct error *error);
/* The one check that holds without BPF too. */
bool machine_check_procfs(struct error *error);

/* False also where MEMTRACE_LINKS=perf asks for the fallback. */
bool machine_has_multi_links(void);
