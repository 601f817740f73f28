#include "report/text_annotations.h"

#include "analysis/annotated.h"

enum {
    ENTRY_COLUMN = 12
};

static void print_rest(struct page *page, size_t count, size_t limit, const char *noun)
{
    if (count <= limit)
        return;
    page_print(page, STYLE_FAINT, "  and %s (--top N lists more)",
               format_counted(count - limit, noun).text);
    page_end_line(page);
}

void text_named_totals(struct page *page, const named_totals_list *list, const char *title,
                       const char *caveat)
{
    named_totals_list sorted = named_totals_by_peak(list);
    size_t limit = page_limit(page, 5);

    page_end_line(page);
    page_print(page, STYLE_HEADING, "%s", title);
    page_print(page, STYLE_PLAIN, "%s%s", *caveat ? "  " : "", caveat);
    page_end_line(page);
    page_print(page, STYLE_FAINT, "%10s  %10s  %11s  %11s", "live", "peak", "live blocks",
               "allocations");
    page_end_line(page);
    for (size_t i = 0; i < sorted.count && i < limit; i++) {
        const struct totals *totals = &sorted.items[i].totals;

        page_print(page, STYLE_PLAIN, "%10s  %10s  %11s  %11s  ",
                   format_size(totals->tally.live_bytes).text, format_size(totals->peak_bytes).text,
                   format_count(totals->tally.live_blocks).text,
                   format_count(totals->tally.allocations).text);
        page_print(page, STYLE_NAME, "%s", sorted.items[i].name);
        if (totals->tally.cancelled)
            page_print(page, STYLE_PLAIN, "  (%s cancelled)",
                       format_count(totals->tally.cancelled).text);
        page_end_line(page);
    }
    print_rest(page, sorted.count, limit, "smaller one");
    vector_free(&sorted);
}

void text_ticks(struct page *page, const struct profile_process *process)
{
    struct ranking ranking = ranking_create(
        page->folding, &(struct ranking_request){page->profile, process, STORAGE_ANY, SORT_IN_TICKS,
                                                 page->options->grouping});
    AUTO_FREE char *summary = words_for_ticks(&process->figures.ticks);
    uint64_t ticks = ticks_measured(&process->figures.ticks);
    size_t limit = page_limit(page, 4);

    page_end_line(page);
    page_print(page, STYLE_HEADING, "FRAMES  ");
    page_print(page, STYLE_PLAIN, "%s", summary);
    page_end_line(page);
    if (ranking.groups.count) {
        page_print(page, STYLE_FAINT, "%12s  %11s  %11s", "allocs/frame", "frees/frame",
                   "worst frame");
        page_end_line(page);
    }
    for (size_t i = 0; i < ranking.groups.count && i < limit; i++) {
        const struct site_group *group = &ranking.groups.items[i];
        const struct tick_figures *figures = &group->figures.in_ticks;

        page_print(page, STYLE_PLAIN, "%12s  %11s  %11s  ",
                   words_for_rate(figures->allocations, ticks).text,
                   words_for_rate(figures->frees, ticks).text,
                   format_count(figures->worst_allocations).text);
        if (grouping_is_by_label(page->options->grouping)) {
            page_print(page, STYLE_NAME, "%s", group->key.name);
        } else {
            page_frame(page, &group->heaviest->stack, group->blamed_depth);
            if (group->key.pool)
                page_print(page, STYLE_FAINT, "  pool %s", group->key.pool);
        }
        page_end_line(page);
    }
    print_rest(page, ranking.groups.count, limit, "more place");
    ranking_free(&ranking);
}

void text_adaptations(struct page *page, const struct profile_process *process)
{
    struct adaptation_ranking ranking = adaptations_rank(page->folding, page->profile, process);
    size_t limit = page_limit(page, 3);

    page_end_line(page);
    page_print(page, STYLE_HEADING, "ADAPTATIONS  ");
    page_print(page, STYLE_PLAIN, "%s copied or converted, in %s", format_size(ranking.bytes).text,
               format_counted(ranking.count, "call").text);
    page_end_line(page);
    for (size_t i = 0; i < ranking.entries.count && i < limit; i++) {
        const struct profile_adaptation *entry = &ranking.entries.items[i];
        AUTO_FREE char *words = words_for_adaptation(&entry->figures);
        size_t depth = folding_blame(page->folding, &entry->stack);

        page_print(page, STYLE_HEADING, "%10s  ", format_size(entry->figures.bytes).text);
        page_print(page, STYLE_PLAIN, "%s  (%s)", words,
                   format_counted(entry->figures.count, "time").text);
        page_end_line(page);
        page_indent(page, ENTRY_COLUMN);
        page_frame(page, &entry->stack, depth);
        page_callers(page, &entry->stack, depth, " <- ");
        page_end_line(page);
    }
    print_rest(page, ranking.entries.count, limit, "more kind");
    vector_free(&ranking.entries);
}
