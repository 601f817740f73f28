#include "analysis/pairing.h"

#include <sys/param.h>

#include "base/text.h"

enum {
    MAX_CELLS = 1 << 22,
    SAME_CODE = 16,
};

static const char *file_of(const struct place *place)
{
    return path_basename(place->frame && place->frame->line ? place->frame->file ?: "" : "");
}

static uint64_t position_of(const struct place *place)
{
    return place->frame ? place->frame->line ?: place->frame->offset : 0;
}

int place_order(const struct place *a, const struct place *b)
{
    return strcmp(file_of(a), file_of(b)) ?: ORDER(position_of(a), position_of(b));
}

static uint64_t block_size(const struct place *place)
{
    const struct tally *tally = &place->tally;

    return tally->allocations ? tally->allocated_bytes / tally->allocations
                              : tally->live_bytes / MAX(tally->live_blocks, 1);
}

/* How much speaks for two places being one. In the same build, only the same place can be. */
static uint32_t likeness(const struct place *a, const struct place *b)
{
    bool same_place = place_order(a, b) == 0;

    if (a->frame && b->frame && a->frame->build_id && b->frame->build_id &&
        strcmp(a->frame->build_id, b->frame->build_id) == 0)
        return same_place ? SAME_CODE : 0;
    return 1 + same_place + 2 * (strcmp(file_of(a), file_of(b)) == 0) +
           4 * (block_size(a) == block_size(b)) +
           2 * (a->tally.allocations == b->tally.allocations);
}

static void pair_equal_places(struct place_run before, struct place_run after, bool any_fits,
                              pair_visitor *visit, void *context)
{
    for (size_t i = 0, j = 0; i < before.count || j < after.count;) {
        int order = i == before.count  ? 1
                    : j == after.count ? -1
                    : any_fits         ? 0
                                       : place_order(&before.places[i], &after.places[j]);

        visit(context, order <= 0 ? &before.places[i] : NULL, order >= 0 ? &after.places[j] : NULL);
        i += order <= 0;
        j += order >= 0;
    }
}

/* An edit moves lines but keeps their order, so this is the best alignment of two sequences. */
void pair_places(struct place_run before, struct place_run after, bool any_fits,
                 pair_visitor *visit, void *context)
{
    size_t width = after.count + 1;

    if (any_fits || !before.count || !after.count || before.count * after.count > MAX_CELLS) {
        pair_equal_places(before, after, any_fits, visit, context);
        return;
    }

    /* best[i][j] scores the places from i and from j on. */
    AUTO_FREE uint32_t *best = memory_zeroed((before.count + 1) * width, sizeof(*best));
    for (size_t i = before.count; i-- > 0;) {
        for (size_t j = after.count; j-- > 0;) {
            uint32_t *cell = &best[i * width + j];
            uint32_t paired = likeness(&before.places[i], &after.places[j]) + cell[width + 1];

            *cell = MAX(paired, MAX(cell[1], cell[width]));
        }
    }
    for (size_t i = 0, j = 0; i < before.count || j < after.count;) {
        const uint32_t *cell = &best[i * width + j];
        bool both_left = i < before.count && j < after.count;
        uint32_t score = both_left ? likeness(&before.places[i], &after.places[j]) : 0;

        if (score && *cell == score + cell[width + 1])
            visit(context, &before.places[i++], &after.places[j++]);
        else if (j == after.count || (both_left && *cell == cell[width]))
            visit(context, &before.places[i++], NULL);
        else
            visit(context, NULL, &after.places[j++]);
    }
}
