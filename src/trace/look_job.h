/* One look at a traced process that is not paused. It is made ready on one thread, and run on any.
 */
#pragma once

#include "trace/traced_process.h"

struct look_job {
    struct traced_process *process; /* NULL once that has ended; running the job does not use it */
    uint32_t tid;
    const struct file_view *files;
    struct look_hints hints;
    struct ledger_contents contents;
    bool has_blocks;
    bool are_samples;
    bool wants_older;
    bool is_first;
    uint64_t time_ns;

    struct look look;
    uint64_t cost_ns;
};

struct look_job look_job_prepare(struct traced_process *process, const struct look_offer *offer,
                                 uint64_t time_ns);
/* For a process that has had its last event. It does nothing if memory is short. */
void look_job_add_blocks(struct look_job *job);
/* Gives up if memory is short, or once `is_cancelled` is set. The heap is walked for this long at
 * most, unless 0. */
void look_job_run(struct look_job *job, const _Atomic bool *is_cancelled, uint64_t walk_ns);
/* Gives the result to the process, and frees the rest. */
void look_job_conclude(struct look_job *job);
