#include "report/html_annotations.h"

#include "analysis/annotated.h"
#include "report/html_page.h"

enum {
    LISTED_ADAPTATIONS = 1000
};

static void put_named_totals(struct json_writer *json, const char *key,
                             const named_totals_list *list)
{
    json_open(json, key, '[');
    VECTOR_FOR_EACH(each, list) {
        const struct tally *tally = &each->totals.tally;

        json_open(json, NULL, '{');
        json_put_string(json, "name", each->name);
        json_put_number(json, "live", tally->live_bytes);
        json_put_number(json, "peak", each->totals.peak_bytes);
        json_put_number(json, "blocks", tally->live_blocks);
        json_put_number(json, "count", tally->allocations);
        json_put_number(json, "cancelled", tally->cancelled);
        json_close(json, '}');
    }
    json_close(json, ']');
}

static void put_adaptations(struct json_writer *json, struct page *page,
                            const struct profile_process *process)
{
    struct adaptation_ranking ranking = adaptations_rank(page->folding, page->profile, process);

    json_open(json, "adaptations", '[');
    for (size_t i = 0; i < ranking.entries.count && i < LISTED_ADAPTATIONS; i++) {
        const struct profile_adaptation *entry = &ranking.entries.items[i];
        AUTO_FREE char *name = words_for_adaptation(&entry->figures);
        AUTO_FREE char *place = folding_describe_site(page->folding, &entry->stack);

        json_open(json, NULL, '{');
        json_put_string(json, "name", name);
        json_put_string(json, "place", place);
        json_put_number(json, "bytes", entry->figures.bytes);
        json_put_number(json, "count", entry->figures.count);
        json_close(json, '}');
    }
    json_close(json, ']');
    vector_free(&ranking.entries);
}

void html_put_annotations(struct json_writer *json, struct page *page,
                          const struct profile_process *process)
{
    AUTO_FREE char *ticks =
        process->figures.ticks.ended ? words_for_ticks(&process->figures.ticks) : NULL;

    put_named_totals(json, "pools", &process->pools);
    put_named_totals(json, "scopes", &process->scopes);
    put_adaptations(json, page, process);
    json_put_string(json, "frames", ticks);
    json_put_number(json, "measuredFrames", ticks_measured(&process->figures.ticks));
}
