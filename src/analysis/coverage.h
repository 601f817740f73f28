/* How much of the truth a profile holds. */
#pragma once

#include "profile/profile.h"

struct coverage {
    uint64_t traced_bytes; /* live heap and mapped bytes */
    uint64_t resident_bytes;
    const struct profile_process *bytes_of; /* set if the two above are of one among several */
    uint64_t allocations;
    uint64_t cut_allocations;   /* those whose stack is not complete */
    struct process_figures sum; /* over all processes, whether or not they run */
    size_t late_processes;      /* not traced from their start */
    size_t blind_processes;     /* no allocator was probed */
};

struct coverage coverage_of_process(const struct profile_process *process);
/*
 * Bytes are those of the running processes. Ended ones did not coexist, so the largest stands in.
 */
struct coverage coverage_of_profile(const struct profile *profile);

/* Whether "nothing is live" would be a fact about the process, and not only about the trace. */
bool coverage_is_whole(const struct coverage *coverage);

/* Whether an allocator was probed in any of its processes. */
bool coverage_sees_heap(const struct profile *profile);

typedef VECTOR(const struct profile_process *) process_order;

/* The processes by the sum of their heap and mapped peaks, largest first. */
process_order processes_by_size(const struct profile *profile);
