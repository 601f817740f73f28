#include "daemon/rise.h"

#include <stdbool.h>
#include <string.h>
#include <sys/param.h>

#include "arch/arch.h"
enum {
    SCALE_FACTOR = 4,
    SURGE_STEPS = 3,
    SURGE_FACTOR = 16,
};

static bool has_new_high_in_each_quarter(const uint32_t *pages)
{
    uint32_t high = pages[RISE_SAMPLES - 1];

    for (int i = RISE_SAMPLES - 3; i >= 0; i -= 2) {
        if (MAX(pages[i], pages[i + 1]) <= high)
            return false;
        high = MAX(pages[i], pages[i + 1]);
    }
    return true;
}

/* One that fills the machine in seconds cannot wait for nine samples. */
static bool surges(const uint32_t *pages, uint64_t least_bytes)
{
    for (int i = 0; i < SURGE_STEPS; i++) {
        if (pages[i] <= pages[i + 1])
            return false;
    }
    return (uint64_t)(pages[0] - pages[SURGE_STEPS]) * ARCH_MIN_PAGE_BYTES / SURGE_FACTOR >=
           least_bytes;
}

/* The lowest hides what comes and goes, which could mask a slow leak for ever. */
static uint32_t lowest_of_latest(const uint32_t *pages, uint64_t age)
{
    uint32_t lowest = pages[0];

    for (int i = 1; age && i < SCALE_FACTOR; i++)
        lowest = MIN(lowest, pages[i]);
    return lowest;
}

struct gain rise_add(struct rise *rise, uint64_t bytes, uint64_t least_bytes)
{
    uint64_t age = rise->count++;
    struct gain gain = {0};

    for (uint64_t scale = 0, step = 1; scale < RISE_SCALES && age % step == 0;
         scale++, step *= SCALE_FACTOR) {
        uint32_t *pages = rise->pages[scale];

        memmove(pages + 1, pages, (RISE_SAMPLES - 1) * sizeof(*pages));
        pages[0] = scale ? lowest_of_latest(rise->pages[scale - 1], age)
                         : (uint32_t)MIN(bytes / ARCH_MIN_PAGE_BYTES, UINT32_MAX);

        uint64_t gained =
            (uint64_t)(pages[0] - MIN(pages[RISE_SAMPLES - 1], pages[0])) * ARCH_MIN_PAGE_BYTES;

        if (!gain.bytes && age / step >= RISE_SAMPLES - 1 && gained >= least_bytes &&
            has_new_high_in_each_quarter(pages))
            gain = (struct gain){gained, (RISE_SAMPLES - 1) * step};
    }
    if (!gain.bytes && age >= SURGE_STEPS && surges(rise->pages[0], least_bytes))
        gain = (struct gain){(uint64_t)(rise->pages[0][0] - rise->pages[0][SURGE_STEPS]) *
                                 ARCH_MIN_PAGE_BYTES,
                             SURGE_STEPS};
    return gain;
}
