#include "trace/look_job.h"

#include "base/budget.h"
#include "base/clock.h"
#include "inspect/live_image.h"

enum {
    ROOM_FOR_A_LOOK = 8 << 20
};

struct look_job look_job_prepare(struct traced_process *process, const struct look_offer *offer,
                                 uint64_t time_ns)
{
    return (struct look_job){.process = process,
                             .tid = offer->tid,
                             .files = file_view_share(offer->code->files),
                             .hints = look_hints_gather(offer->code),
                             .contents = ledger_list_beyond_heap(process->ledger),
                             .wants_older = traced_process_awaits_first_look(process),
                             .is_first = traced_process_awaits_first_look(process) &&
                                         offer->occasion < LOOK_AT_EXIT,
                             .time_ns = time_ns};
}

/* Among samples, or after a drop, a block that the ledger lacks need not be an older one. */
void look_job_add_blocks(struct look_job *job)
{
    struct traced_process *process = job->process;

    if (!budget_has_room(ledger_heap_state(process->ledger).blocks * sizeof(struct listed_block)))
        return;
    ledger_contents_free(&job->contents);
    job->contents = ledger_list_contents(process->ledger, false, false);
    job->has_blocks = process->facts->allocators.count > 0;
    job->are_samples = process->facts->sampler != SAMPLER_NONE;
    job->wants_older = !process->facts->from_start && !job->are_samples && !job->contents.dropped;
}

static bool is_wanted(void *is_cancelled)
{
    return !*(const _Atomic bool *)is_cancelled;
}

void look_job_run(struct look_job *job, const _Atomic bool *is_cancelled, uint64_t walk_ns)
{
    if (budget_state() != BUDGET_OPEN || !budget_has_room(ROOM_FOR_A_LOOK))
        return;

    uint64_t start_ns = clock_now_ns();
    struct code_map code = {.files = job->files, .tid = job->tid};
    struct error ignored;
    struct process_image *image = live_image_open(
        &(struct live_image_request){job->tid, .code = &code, is_wanted, (void *)is_cancelled},
        &ignored);
    struct ledger_contents *contents = &job->contents;

    if (image) {
        job->look = look_take(
            &(struct look_request){image,
                                   job->tid,
                                   &job->hints,
                                   {job->has_blocks ? &contents->blocks : NULL, &contents->mappings,
                                    &contents->touches, job->are_samples},
                                   job->wants_older,
                                   .deadline_ns = walk_ns ? start_ns + walk_ns : 0});
        job->look.resident.time_ns = job->time_ns;
        if (live_image_is_gone(image))
            look_free(&job->look);
    }
    live_image_close(image);
    ledger_contents_free(contents);
    job->cost_ns = clock_now_ns() - start_ns;
}

void look_job_conclude(struct look_job *job)
{
    if (job->process) {
        job->process->looks.is_under_way = false;
        job->process->looks.cost_ns = job->cost_ns;
        traced_process_keep_look(job->process, &job->look, job->is_first);
    }
    look_free(&job->look);
    look_hints_free(&job->hints);
    ledger_contents_free(&job->contents);
    file_view_drop(job->files);
}
