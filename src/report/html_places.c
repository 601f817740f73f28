#include "report/html_places.h"

#include "report/html_page.h"
#include "report/html_resident.h"
#include "report/text_verdicts.h"

enum {
    /* Source lines and evidence take reading files and searching. */
    DETAILED_PLACES = 1000,
    ALWAYS_DETAILED = 5,
};

static const struct {
    const char *name;
    enum sort_key key;
} verdict_lists[] = {{"lost", SORT_LOST},
                     {"growing", SORT_GROWING},
                     {"steady", SORT_STEADY},
                     {"undecided", SORT_UNDECIDED}};

struct rankings {
    struct ranking every;
    struct ranking by_verdict[ARRAY_LENGTH(verdict_lists)];
    /* For each group of `every`, itself in the other rankings, or NULL. */
    const struct site_group *(*twins)[ARRAY_LENGTH(verdict_lists)];
};

static struct rankings rank(struct html_report *html, const struct profile_process *process)
{
    struct ranking_request request = {html->page.profile, process, STORAGE_ANY, SORT_EVERY,
                                      GROUP_LINE};
    struct rankings rankings = {.every = ranking_create(html->page.folding, &request)};

    rankings.twins = memory_zeroed(rankings.every.groups.count, sizeof(*rankings.twins));
    for (size_t i = 0; i < ARRAY_LENGTH(verdict_lists); i++) {
        request.key = verdict_lists[i].key;
        request.storage = request.key == SORT_GROWING ? STORAGE_OWN : STORAGE_MALLOC;
        rankings.by_verdict[i] = ranking_create(html->page.folding, &request);
        VECTOR_FOR_EACH(group, &rankings.by_verdict[i].groups)
            rankings.twins[rankings.every.site_groups[group->heaviest - process->sites.items]][i] =
                group;
    }
    return rankings;
}

static void put_evidence(struct html_report *html, const struct profile_process *process,
                         const struct site_group *group, enum sort_key key)
{
    struct text_buffer buffer;

    html->page.out = text_buffer_open(&buffer);
    text_evidence(&html->page, process, group, key, 0);

    AUTO_FREE char *text = text_buffer_close(&buffer);
    if (*text)
        json_put_string(html->json, "evidence", text);
}

/* Returns whether the place is among the first of a verdict. */
static bool put_place_verdicts(struct html_report *html, const struct profile_process *process,
                               const struct rankings *rankings, size_t index)
{
    bool is_prominent = false;

    for (size_t i = 0; i < ARRAY_LENGTH(verdict_lists); i++) {
        const struct site_group *twin = rankings->twins[index][i];

        if (!twin || (process->facts.ending == ENDING_EXEC && verdict_lists[i].key != SORT_LOST))
            continue;

        bool is_first = twin - rankings->by_verdict[i].groups.items < ALWAYS_DETAILED;
        json_open(html->json, verdict_lists[i].name, '{');
        json_put_number(html->json, "bytes", twin->weight);
        if (twin->rank != twin->weight)
            json_put_number(html->json, "rank", twin->rank);
        if (twin->is_blame_in_doubt)
            json_put_string(html->json, "doubt", WORDS_BLAME_IN_DOUBT);
        if (is_first || html->places < DETAILED_PLACES)
            put_evidence(html, process, twin, verdict_lists[i].key);
        json_close(html->json, '}');
        is_prominent |= is_first;
    }
    return is_prominent;
}

/* Returns the index of the holder's words plus one, or 0 if there is no holder. */
static uint32_t add_holder(struct html_report *html, const struct profile_holder *holder)
{
    if (!holder)
        return 0;

    const uint64_t key[] = {holder->root, (uintptr_t)holder->name, holder->tid};
    uint32_t index = interner_add(&html->holder_keys, key, sizeof(key));

    if (index == html->holders.count)
        vector_push(&html->holders, html_words_for_root(&html->page, holder));
    return index + 1;
}

static void put_sites(struct html_report *html, const struct profile_process *process,
                      const struct ranking *every)
{
    json_open(html->json, "sites", '[');
    for (size_t i = 0; i < process->sites.count; i++) {
        const struct profile_site *site = &process->sites.items[i];
        bool grows = every->groups.items[every->site_groups[i]].growth.trend == TREND_GROWING;
        const uint64_t values[] = {
            every->site_groups[i],
            html_stacks_add(&html->stacks, &site->stack, HTML_FIRST_FRAME),
            folding_blame(html->page.folding, &site->stack),
            site->number,
            add_holder(html, site->holder),
            sort_weight(site, SORT_LIVE),
            sort_weight(site, SORT_PEAK),
            sort_weight(site, SORT_LOST) + sort_weight(site, SORT_LOST_MAPPINGS),
            grows ? profile_site_rate(process, site) : 0,
            sort_weight(site, SORT_ALLOCATED),
            sort_weight(site, SORT_COUNT),
            sort_weight(site, SORT_TEMPORARY),
            sort_weight(site, SORT_STEADY),
        };

        for (size_t column = 0; column < ARRAY_LENGTH(values); column++)
            json_put_number(html->json, NULL, values[column]);
    }
    json_close(html->json, ']');
}

static void put_bounds(struct json_writer *json, const struct site_figures *figures)
{
    struct bounds bounds =
        estimate_bounds(figures->tally.live_bytes, figures->variances.live_bytes);

    json_put_number(json, "low", bounds.low);
    json_put_number(json, "high", bounds.high);
}

static void put_annotated_place(struct json_writer *json, const struct profile_process *process,
                                const struct site_group *group)
{
    const struct tick_figures *figures = &group->figures.in_ticks;
    struct labels own = group->heaviest->labels;

    if (group->heaviest->is_of_objects)
        own.of[LABEL_POOL] = NULL;

    AUTO_FREE char *words = words_for_labels(&own);
    AUTO_FREE char *labels = string_format("%s%s", group->mixed_labels ? "such as " : "", words);

    if (*words)
        json_put_string(json, "labels", labels);
    if (!process->figures.ticks.ended)
        return;
    json_open(json, "inFrames", '[');
    json_put_number(json, NULL, figures->allocations);
    json_put_number(json, NULL, figures->frees);
    json_put_number(json, NULL, figures->worst_allocations);
    json_close(json, ']');
}

void html_put_places(struct html_report *html, const struct profile_process *process)
{
    struct rankings rankings = rank(html, process);
    struct json_writer *json = html->json;

    json_open(json, "places", '[');
    for (size_t i = 0; i < rankings.every.groups.count; i++, html->places++) {
        const struct site_group *group = &rankings.every.groups.items[i];
        const struct profile_site *site = group->heaviest;

        json_break_line(json);
        json_open(json, NULL, '{');
        json_put_number(json, "frame",
                        site->stack.depth
                            ? HTML_FIRST_FRAME + site->stack.frames[group->blamed_depth]
                            : HTML_FRAME_NO_STACK);
        json_put_string(json, "storage", storage_names[site->storage]);
        if (site->is_of_objects)
            json_put_bool(json, "objects", true);
        if (site->suppressed)
            json_put_bool(json, "suppressed", true);
        if (group->key.pool)
            json_put_string(json, "pool", group->key.pool);
        json_put_number(json, "blocks", group->figures.tally.live_blocks);
        if (group->growth.trend != TREND_UNKNOWN)
            json_put_number(json, "rate", group->growth.bytes_per_second);
        if (group->figures.variances.live_bytes > 0)
            put_bounds(json, &group->figures);
        put_annotated_place(json, process, group);
        html_put_residence(json, group);
        if ((put_place_verdicts(html, process, &rankings, i) || html->places < DETAILED_PLACES) &&
            site->stack.depth)
            html_put_source(
                json, process,
                profile_frame_at(html->page.profile, &site->stack, group->blamed_depth));
        json_close(json, '}');
    }
    json_close(json, ']');
    put_sites(html, process, &rankings.every);
    ranking_free(&rankings.every);
    for (size_t i = 0; i < ARRAY_LENGTH(verdict_lists); i++)
        ranking_free(&rankings.by_verdict[i]);
    free(rankings.twins);
}
