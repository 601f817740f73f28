#include "ledger/footprint.h"

#include <sys/param.h>

#include "base/units.h"

enum {
    BLOCK_OVERHEAD = 32,
    NOTEWORTHY_GROWTH = 16 << 20,
};

void footprint_note_resident(struct footprint *footprint, uint64_t anonymous_bytes)
{
    footprint->first_anonymous = footprint->first_anonymous ?: anonymous_bytes;
    footprint->peak_anonymous = MAX(footprint->peak_anonymous, anonymous_bytes);
}

void footprint_note_traced(struct footprint *footprint, const struct journal *journal)
{
    const struct tally *heap = journal_tally(journal, STORAGE_MALLOC);
    uint64_t explained = heap->live_bytes + heap->live_blocks * BLOCK_OVERHEAD +
                         journal_tally(journal, STORAGE_MAPPED)->live_bytes;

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
