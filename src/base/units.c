#include "base/units.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/clock.h"
#include "base/memory.h"

/* Reads digits with an optional fraction. Returns the unit after them, or NULL. */
static const char *parse_decimal(const char *text, long double *value)
{
    long double divisor = 1;
    bool has_digits = false;

    for (*value = 0; isdigit((unsigned char)*text); has_digits = true)
        *value = *value * 10 + (*text++ - '0');
    if (*text == '.') {
        for (text++; isdigit((unsigned char)*text); has_digits = true) {
            *value = *value * 10 + (*text++ - '0');
            divisor *= 10;
        }
    }
    *value /= divisor;
    return has_digits ? text + strspn(text, " ") : NULL;
}

static bool scale(const char *text, long double value, uint64_t unit, uint64_t *result,
                  struct error *error)
{
    if (!(value * unit < (long double)INT64_MAX))
        return error_set(error, "'%s' is too large; give a smaller value", text);
    *result = (uint64_t)(value * unit + 0.5L);
    return true;
}

bool parse_size(const char *text, uint64_t *bytes, struct error *error)
{
    static const char prefixes[] = "KMGT";
    long double value;
    const char *unit = parse_decimal(text, &value);

    if (unit && (!*unit || strcasecmp(unit, "B") == 0))
        return scale(text, value, 1, bytes, error);

    const char *prefix = unit ? strchr(prefixes, toupper((unsigned char)*unit)) : NULL;
    if (!prefix || (unit[1] && strcasecmp(unit + 1, "B") != 0 && strcasecmp(unit + 1, "iB") != 0))
        return error_set(error, "'%s' is not a size; write it like 4096, 512K or 1.5G", text);
    return scale(text, value, UINT64_C(1) << (10 * (prefix - prefixes + 1)), bytes, error);
}

bool parse_duration(const char *text, uint64_t *nanoseconds, struct error *error)
{
    static const struct {
        const char *name;
        uint64_t nanoseconds;
    } units[] = {
        {"", SECOND_NS},          {"ms", MILLISECOND_NS},  {"s", SECOND_NS},
        {"m", 60 * SECOND_NS},    {"min", 60 * SECOND_NS}, {"h", 3600 * SECOND_NS},
        {"d", 86400 * SECOND_NS},
    };
    long double value;
    const char *unit = parse_decimal(text, &value);

    for (size_t i = 0; unit && i < ARRAY_LENGTH(units); i++) {
        if (strcasecmp(unit, units[i].name) == 0)
            return scale(text, value, units[i].nanoseconds, nanoseconds, error);
    }
    return error_set(error, "'%s' is not a time; write it like 30s, 5m or 1h", text);
}

bool parse_count(const char *text, uint64_t limit, uint64_t *count)
{
    *count = 0;
    for (const char *digit = text; *digit; digit++) {
        if (!isdigit((unsigned char)*digit) || __builtin_mul_overflow(*count, 10, count) ||
            __builtin_add_overflow(*count, *digit - '0', count))
            return false;
    }
    return *text && *count <= limit;
}

struct formatted format_size(uint64_t bytes)
{
    static const char *const names[] = {"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    struct formatted result;
    double value = (double)bytes / 1024;
    size_t unit = 0;

    for (; value >= 1023.95; unit++)
        value /= 1024;
    if (bytes < 1024)
        snprintf(result.text, sizeof(result.text), "%" PRIu64 " B", bytes);
    else
        snprintf(result.text, sizeof(result.text), "%.1f %s", value, names[unit]);
    return result;
}

struct formatted format_duration(uint64_t nanoseconds)
{
    struct formatted result;
    uint64_t seconds = nanoseconds / SECOND_NS;

    if (seconds == 0)
        snprintf(result.text, sizeof(result.text), "%" PRIu64 " ms", nanoseconds / MILLISECOND_NS);
    else if (seconds < 120)
        snprintf(result.text, sizeof(result.text), "%.1f s", (double)nanoseconds / SECOND_NS);
    else if (seconds < 3600)
        snprintf(result.text, sizeof(result.text), "%" PRIu64 " min %" PRIu64 " s", seconds / 60,
                 seconds % 60);
    else
        snprintf(result.text, sizeof(result.text), "%" PRIu64 " h %" PRIu64 " min", seconds / 3600,
                 seconds / 60 % 60);
    return result;
}

struct formatted format_count(uint64_t count)
{
    struct formatted result = {0};
    char digits[24];
    int length = snprintf(digits, sizeof(digits), "%" PRIu64, count);
    char *out = result.text;

    for (int i = 0; i < length; i++) {
        if (i > 0 && (length - i) % 3 == 0)
            *out++ = ',';
        *out++ = digits[i];
    }
    return result;
}

struct formatted format_counted(uint64_t count, const char *noun)
{
    struct formatted result = format_count(count);
    size_t length = strlen(result.text);
    const char *plural = noun[strlen(noun) - 1] == 's' ? "es" : "s";

    snprintf(result.text + length, sizeof(result.text) - length, " %s%s", noun,
             count == 1 ? "" : plural);
    return result;
}

struct formatted format_share(uint64_t part, uint64_t whole)
{
    struct formatted result;
    double percent = whole ? 100.0 * (double)part / (double)whole : 0;

    if (part && percent < 1)
        return (struct formatted){"<1%"};
    if (part < whole && percent > 99)
        return (struct formatted){">99%"};
    snprintf(result.text, sizeof(result.text), "%.0f%%", percent);
    return result;
}

/* The cost is an estimate, and near the whole a small error in it would be a large factor. */
struct formatted format_slowdown(uint64_t cost_ns, uint64_t cpu_ns)
{
    const double largest_factor = 20;
    double factor = cost_ns < cpu_ns ? (double)cpu_ns / (double)(cpu_ns - cost_ns) : largest_factor;
    double percent = 100 * (factor - 1);
    struct formatted result;

    if (factor >= largest_factor)
        snprintf(result.text, sizeof(result.text), "over 10 times slower");
    /* Little of the CPU time is left, so a cost that is a tenth too low would hide a lot. */
    else if (factor >= 2.95)
        snprintf(result.text, sizeof(result.text), "about %.0f times slower or more", factor);
    else if (factor >= 1.95)
        snprintf(result.text, sizeof(result.text), "about %.2g times slower", factor);
    else if (percent >= 0.5)
        snprintf(result.text, sizeof(result.text), "about %.0f%% slower", percent + 0.01);
    else
        snprintf(result.text, sizeof(result.text), "under 1%% slower");
    return result;
}
