#include "capture/overlap.h"

struct unpaired_release {
    uint64_t address;
    bool is_from_gate;
};

bool overlap_admit(struct overlap *overlap, const struct source_event *sent, bool has_probed_heap)
{
    const struct event *event = &sent->event;

    if (event->kind > EVENT_REALLOC_ENDED)
        return true;
    if (overlap->is_over && !sent->is_from_gate && !has_probed_heap)
        return false;

    uint64_t *unsure = sent->is_from_gate && !overlap->is_over
                           ? word_map_find(&overlap->unsure_threads, event->tid)
                           : NULL;
    if (unsure)
        word_map_remove(&overlap->unsure_threads, unsure);
    if (!event->address)
        return true;

    /* The block cannot be given out again before both have seen its free. */
    struct unpaired_release *first = word_map_find(&overlap->releases, event->address);
    bool is_release = event->kind == EVENT_FREED || event->kind == EVENT_REALLOC_BEGUN;
    bool is_second = is_release && first && first->is_from_gate != sent->is_from_gate;

    if (first)
        word_map_remove(&overlap->releases, first);
    if (is_release && !is_second && (!overlap->is_over || has_probed_heap))
        *word_map_obtain(&overlap->releases, event->address) =
            (struct unpaired_release){event->address, sent->is_from_gate};
    return !is_second;
}

void overlap_end(struct overlap *overlap, bool has_probed_heap)
{
    struct overlap kept = {.is_over = true};

    WORD_MAP_FOR_EACH(release, &overlap->releases) {
        if (!release->is_from_gate || has_probed_heap)
            *word_map_obtain(&kept.releases, release->address) = *release;
    }
    word_map_free(&overlap->releases);
    word_map_free(&overlap->unsure_threads);
    *overlap = kept;
}

void overlap_destroy(struct overlap *overlap)
{
    if (!overlap)
        return;
    word_map_free(&overlap->releases);
    word_map_free(&overlap->unsure_threads);
    free(overlap);
}
