/* Counts per frame. The first frame holds the start-up or began unseen, so it is left out. */
#include "ledger/annotations.h"

struct frame_count *frames_count_for(struct ledger *ledger, uint32_t index)
{
    struct annotations *annotations = ledger->annotations;
    struct site *site = accounts_change_site(&ledger->accounts, index);

    if (site->frame_index >= annotations->frame_counts.count ||
        annotations->frame_counts.items[site->frame_index].site != index) {
        site->frame_index = (uint32_t)annotations->frame_counts.count;
        vector_push(&annotations->frame_counts, (struct frame_count){.site = index});
    }
    return &annotations->frame_counts.items[site->frame_index];
}

static void measure(struct ledger *ledger)
{
    struct frame_totals frame = {ledger->figures.frames.ended, ledger->figures.frames.ended, 0, 0};

    VECTOR_FOR_EACH(count, &ledger->annotations->frame_counts) {
        struct frame_figures *figures =
            &accounts_change_site(&ledger->accounts, count->site)->figures.in_frames;

        figures->allocations += count->allocations;
        figures->frees += count->frees;
        frame.worst_allocations += count->allocations;
        frame.worst_frees += count->frees;
    }
    if (frame.worst_allocations <= ledger->figures.frames.worst_allocations)
        return;
    ledger->figures.frames = frame;
    VECTOR_FOR_EACH(count, &ledger->annotations->frame_counts) {
        struct site *site = accounts_change_site(&ledger->accounts, count->site);

        site->worst_frame = frame.worst;
        site->figures.in_frames.worst_allocations = count->allocations;
    }
}

void frames_end(struct ledger *ledger)
{
    if (++ledger->figures.frames.ended > 1)
        measure(ledger);
    ledger->annotations->frame_counts.count = 0;
    ledger->annotations->last_frames_id = ledger->last_id;
}
