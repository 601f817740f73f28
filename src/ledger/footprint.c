#include "ledger/footprint.h"

#include <sys/param.h>

#include "base/clock.h"
#include "base/units.h"

enum {
    BLOCK_OVERHEAD = 32,
    NOTEWORTHY_GROWTH = 16 << 20,
    /* So many rises of this size in a row, with no call behind them, are worth sampling faults. */
    UNSEEN_GROWTH = 512 << 10,
    UNSEEN_RISES = 3,
    UNSEEN_RISE_MS = 60, /* each takes this long at least, which loading a library does not */
};

static uint64_t samples_due(const struct journal *journal)
{
    return journal->accounts.generation - journal->accounts.first_generation;
}

struct resident_course footprint_course(const struct footprint *footprint,
                                        const struct journal *journal)
{
    struct resident_course course =
        footprint->course ? *footprint->course : (struct resident_course){0};

    course.data.present_bytes = footprint->data_bytes;
    course.files.present_bytes = footprint->file_bytes;
    growth_extend(&course.data.history, footprint->samples, samples_due(journal),
                  footprint->data_bytes);
    growth_extend(&course.files.history, footprint->samples, samples_due(journal),
                  footprint->file_bytes);
    return course;
}

/* A call may come a little before its memory is touched, so it excuses twice its size. */
static void compare_with_traced(struct footprint *footprint, const struct journal *journal)
{
    uint64_t traced = journal_objects(journal).live_bytes;

    for (enum storage storage = 0; storage < STORAGE_POOLED; storage++)
        traced += journal_tally(journal, storage)->live_bytes;

    uint64_t gained = footprint->data_bytes - MIN(footprint->data_at_mark, footprint->data_bytes);
    uint64_t explained = traced - MIN(footprint->traced_at_mark, traced);

    if (footprint->data_at_mark && gained &&
        gained < UNSEEN_GROWTH + 4 * journal->group->sampling.interval)
        return;
    footprint->unseen_rises = footprint->data_at_mark && gained > 2 * explained
                                  ? footprint->unseen_rises + 1
                              : gained ? 0
                                       : footprint->unseen_rises;
    footprint->grows_unseen |= footprint->unseen_rises >= UNSEEN_RISES;
    footprint->mark_ns = journal->time_ns;
    footprint->data_at_mark = footprint->data_bytes;
    footprint->traced_at_mark = traced;
}

void footprint_note_resident(struct footprint *footprint, const struct journal *journal,
                             const struct event *event)
{
    const struct resident_reading *reading = event->resident;

    /* The first reading also stands for the samples before it. */
    if (footprint->data_bytes && footprint->samples < samples_due(journal)) {
        struct resident_course course = footprint_course(footprint, journal);

        footprint->course = footprint->course ?: memory_zeroed(1, sizeof(course));
        *footprint->course = course;
        footprint->samples = samples_due(journal);
    }
    footprint->data_bytes = reading->data_bytes;
    footprint->file_bytes = reading->file_bytes;
    footprint->first_anonymous = footprint->first_anonymous ?: reading->anonymous_bytes;
    footprint->peak_anonymous = MAX(footprint->peak_anonymous, reading->anonymous_bytes);
    if (event->time_ns >= footprint->mark_ns + UNSEEN_RISE_MS * MILLISECOND_NS ||
        !footprint->data_at_mark)
        compare_with_traced(footprint, journal);
}

void footprint_note_touch(struct footprint *footprint, const struct event *event)
{
    touch_list *touches = &footprint->touches;

    if (footprint->touches_offered++ % (UINT64_C(1) << footprint->thinnings))
        return;
    vector_push(touches, (struct touch){event->address, event->time_ns,
                                        event->size << footprint->thinnings, event->stack});
    if (touches->count < FOOTPRINT_MAX_TOUCHES)
        return;
    touches->count /= 2;
    for (size_t i = 0; i < touches->count; i++) {
        touches->items[i] = touches->items[2 * i];
        touches->items[i].bytes *= 2;
    }
    footprint->thinnings++;
}

void footprint_note_traced(struct footprint *footprint, const struct journal *journal)
{
    const struct tally *heap = journal_tally(journal, STORAGE_MALLOC);
    uint64_t explained = heap->live_bytes + heap->live_blocks * BLOCK_OVERHEAD +
                         journal_tally(journal, STORAGE_MAPPED)->live_bytes +
                         journal_objects(journal).live_bytes;

    footprint->peak_explained = MAX(footprint->peak_explained, explained);
}

/* Allocators round up and keep free memory, so only a wide gap says anything. */
void footprint_describe(const struct footprint *footprint, const struct sampling *sampling,
                        string_list *notes)
{
    uint64_t growth = footprint->peak_anonymous - footprint->first_anonymous;

    if (growth > NOTEWORTHY_GROWTH + 2 * footprint->peak_explained + 10 * sampling->interval)
        vector_push(notes,
                    string_format("resident memory grew by %s, and traced calls explain only "
                                  "%s; if another allocator is at work, name it with --allocator",
                                  format_size(growth).text,
                                  format_size(footprint->peak_explained).text));
}

void footprint_free(struct footprint *footprint)
{
    free(footprint->course);
    vector_free(&footprint->touches);
}
