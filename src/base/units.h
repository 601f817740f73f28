/* Sizes, times and counts as people type and read them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

/* 512K, 512k, 512KiB, 1.5G or plain bytes, in powers of 1024. */
bool parse_size(const char *text, uint64_t *bytes, struct error *error);
/* 250ms, 30s, 5m, 1h or plain seconds. */
bool parse_duration(const char *text, uint64_t *nanoseconds, struct error *error);
/* Decimal digits only. */
bool parse_count(const char *text, uint64_t limit, uint64_t *count);

/* Returned by value, so `format_size(n).text` can be an argument of printf. */
struct formatted {
    char text[64];
};

struct formatted format_size(uint64_t bytes);
struct formatted format_duration(uint64_t nanoseconds);
struct formatted format_count(uint64_t count);
/* "1 block", "2,048 blocks" */
struct formatted format_counted(uint64_t count, const char *noun);
/* "about 12% slower" or "about 5 times slower", if `cost_ns` of this CPU time is not its own. */
struct formatted format_slowdown(uint64_t cost_ns, uint64_t cpu_ns);
/* Never rounds a part to 0% or to 100%. */
struct formatted format_share(uint64_t part, uint64_t whole);
