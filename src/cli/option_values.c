#include "cli/option_values.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/units.h"
#include "run/memory_limit.h"
#include "wire/sampling.h"

enum {
    SMALLEST_RING = 64 << 10,
    LARGEST_RING = 1 << 30,
    DEFAULT_SAMPLE_INTERVAL = 512 << 10,
};

bool option_period(const char *option, const char *text, uint64_t shortest_ms,
                   uint64_t *nanoseconds, struct error *error)
{
    if (!parse_duration(text, nanoseconds, error))
        return error_prefix(error, "%s: ", option);
    return *nanoseconds >= shortest_ms * MILLISECOND_NS ||
           error_set(error, "%s %s is too short; give %s or more", option, text,
                     format_duration(shortest_ms * MILLISECOND_NS).text);
}

bool option_ring_size(const char *text, uint32_t *size, struct error *error)
{
    uint64_t wanted;

    if (!parse_size(text, &wanted, error))
        return error_prefix(error, "--ring-size: ");
    if (!wanted || wanted > LARGEST_RING)
        return error_set(error, "--ring-size %s is out of range; give 64K to 1G", text);
    for (*size = SMALLEST_RING; *size < wanted;)
        *size *= 2;
    return true;
}

bool option_max_memory(const char *text, uint64_t *bytes, struct error *error)
{
    if (!parse_size(text, bytes, error))
        return error_prefix(error, "--max-memory: ");
    return *bytes >= MEMORY_LIMIT_LEAST_BYTES ||
           error_set(error, "--max-memory %s is less than memtrace needs; give %s or more", text,
                     format_size(MEMORY_LIMIT_LEAST_BYTES).text);
}

bool option_sample_interval(const char *text, uint64_t *interval, struct error *error)
{
    *interval = DEFAULT_SAMPLE_INTERVAL;
    if (text && !parse_size(text, interval, error))
        return error_prefix(error, "--sample: ");
    return (*interval && *interval <= SAMPLING_MAX_INTERVAL) ||
           error_set(error, "--sample=%s is out of range; give 1 byte to 1G", text);
}

bool option_percent(const char *text, double *percent, struct error *error)
{
    char *end;

    *percent = strtod(text, &end);
    return (*percent > 0 && *percent < 1e6 && (!*end || strcmp(end, "%") == 0)) ||
           error_set(error,
                     "--max-overhead '%s' is not a percentage above 0; write it like 5 or 0.5%%",
                     text);
}

bool option_via(const char *text, enum via *via, struct error *error)
{
    static const char *const names[] = {
        [VIA_AUTO] = "auto", [VIA_UPROBES] = "uprobes", [VIA_GATE] = "gate"};

    for (*via = VIA_AUTO; *via <= VIA_GATE; (*via)++) {
        if (strcmp(text, names[*via]) == 0)
            return true;
    }
    return error_set(error, "--via '%s' is no way to see calls; give auto, uprobes or gate", text);
}

bool option_top(const char *text, size_t *count, struct error *error)
{
    uint64_t number;

    if (!parse_count(text, INT32_MAX, &number) || !number)
        return error_set(error, "--top '%s' is not a count; give a number from 1 up", text);
    *count = number;
    return true;
}
