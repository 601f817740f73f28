#include "run/memory_limit.h"

#include <sys/param.h>

#include "base/budget.h"
#include "base/units.h"
#include "proc/free_memory.h"

enum {
    LEAST_BESIDES_RINGS = 32 << 20,
    RING_SHARE = 4, /* unasked, the rings take at most one part in this many */
};

bool memory_limit_begin(struct memory_limit *limit, uint32_t usual_ring_size, unsigned rings,
                        struct error *error)
{
    /* A ring is mapped twice, and so counts twice as resident. */
    uint64_t mappings = 2 * (uint64_t)rings;
    uint64_t ring_bytes = mappings * limit->ring_size;

    if (!limit->bytes)
        limit->bytes =
            MAX(free_memory_bytes() / 2, (uint64_t)MEMORY_LIMIT_LEAST_BYTES) + ring_bytes;
    if (ring_bytes + LEAST_BESIDES_RINGS > limit->bytes)
        return error_set(error,
                         "--ring-size leaves too little of --max-memory; give a smaller ring, or "
                         "%s or more",
                         format_size(ring_bytes + LEAST_BESIDES_RINGS).text);
    if (!limit->ring_size) {
        for (limit->ring_size = usual_ring_size;
             mappings * limit->ring_size > limit->bytes / RING_SHARE;)
            limit->ring_size /= 2;
    }
    budget_begin(limit->bytes);
    return true;
}
