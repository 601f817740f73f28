/* Values of options that several commands take. */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "capture/options.h"

bool option_period(const char *option, const char *text, uint64_t shortest_ms,
                   uint64_t *nanoseconds, struct error *error);
bool option_ring_size(const char *text, uint32_t *size, struct error *error);
bool option_max_memory(const char *text, uint64_t *bytes, struct error *error);
bool option_percent(const char *text, double *percent, struct error *error);
bool option_top(const char *text, size_t *count, struct error *error);
bool option_via(const char *text, enum via *via, struct error *error);

/* NULL gives the default. */
bool option_sample_interval(const char *text, uint64_t *interval, struct error *error);

/* The share of one core that probes may cost, where memtrace itself chooses what to trace. */
enum {
    DEFAULT_OVERHEAD_PERCENT = 10
};
