#include "analysis/annotated.h"

static int compare_peaks(const void *left, const void *right)
{
    const struct named_totals *a = left;
    const struct named_totals *b = right;

    return ORDER(b->totals.peak_bytes, a->totals.peak_bytes) ?: strcmp(a->name, b->name);
}

named_totals_list named_totals_by_peak(const named_totals_list *list)
{
    named_totals_list sorted = {0};

    vector_append(&sorted, list->items, list->count);
    vector_sort(&sorted, compare_peaks);
    return sorted;
}

static int compare_costs(const void *left, const void *right)
{
    const struct adaptation_figures *a = &((const struct profile_adaptation *)left)->figures;
    const struct adaptation_figures *b = &((const struct profile_adaptation *)right)->figures;

    return ORDER(b->bytes, a->bytes) ?: ORDER(b->count, a->count) ?: strverscmp(a->from ?: "", b->from ?: "");
}

struct adaptation_ranking adaptations_rank(struct folding *folding, const struct profile *profile,
                                           const struct profile_process *process)
{
    static const struct profile_frame unknown;
    struct adaptation_ranking ranking = {0};
    struct interner keys = {0};

    VECTOR_FOR_EACH(each, &process->adaptations) {
        const struct adaptation_figures *figures = &each->figures;
        const struct profile_frame *frame =
            each->stack.depth
                ? profile_frame_at(profile, &each->stack, folding_blame(folding, &each->stack))
                : &unknown;
        const uintptr_t key[] = {
            (uintptr_t)figures->what, (uintptr_t)figures->from, (uintptr_t)figures->to,
            (uintptr_t)(frame->line ? frame->file : frame->module), frame->line ?: frame->offset};
        uint32_t index = interner_add(&keys, key, sizeof(key));

        if (index >= ranking.entries.count) {
            vector_push(&ranking.entries, *each);
        } else {
            ranking.entries.items[index].figures.bytes += figures->bytes;
            ranking.entries.items[index].figures.count += figures->count;
        }
        ranking.bytes += figures->bytes;
        ranking.count += figures->count;
    }
    interner_free(&keys);
    vector_sort(&ranking.entries, compare_costs);
    return ranking;
}
