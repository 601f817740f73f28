#include "scan/sought.h"

#include "scan/tagged_word.h"

static void thin_out(struct sought *sought)
{
    mapping_list *pieces = &sought->pieces;
    size_t kept = 0;

    VECTOR_FOR_EACH(piece, pieces) {
        if (piece->may_be_lost && !word_map_find(&sought->found, piece->id))
            pieces->items[kept++] = *piece;
    }
    pieces->count = kept;
    sought->thinned_at = word_map_count(&sought->found);
    sought->lowest = kept ? pieces->items[0].span.start : 0;
    sought->extent = kept ? vector_last(pieces)->span.end - sought->lowest : 0;
}

void sought_begin(struct sought *sought, const mapping_list *mappings)
{
    vector_append(&sought->pieces, mappings->items, mappings->count);
    VECTOR_FOR_EACH(mapping, mappings)
        tagged_word_note_extent(&sought->high, mapping->span);
    thin_out(sought);
}

void sought_look_through(struct sought *sought, uint64_t address, const uint64_t *words,
                         size_t count)
{
    for (size_t i = 0; i < count && sought->extent; i++) {
        uint64_t word = tagged_word_address(words[i], sought->high);

        if (word - sought->lowest >= sought->extent)
            continue;

        const struct listed_mapping *piece = vector_floor(&sought->pieces, span.start, word);

        /* A pointer from inside it does not count. */
        if (!piece || word >= piece->span.end ||
            (address && span_holds(piece->span, address + 8 * i)))
            continue;
        word_map_obtain(&sought->found, piece->id);
        if (word_map_count(&sought->found) - sought->thinned_at > sought->pieces.count / 4)
            thin_out(sought);
    }
}

void sought_end(struct sought *sought, struct scan *scan)
{
    thin_out(sought);
    VECTOR_FOR_EACH(piece, &sought->pieces) {
        bool is_first = !word_map_find(&sought->found, piece->id);

        word_map_obtain(&sought->found, piece->id);
        amount_add(&scan_site(scan, piece->site)->lost_mappings,
                   (struct amount){is_first, piece->span.end - piece->span.start});
    }
    vector_free(&sought->pieces);
    word_map_free(&sought->found);
}
