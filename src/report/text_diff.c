#include "report/text_diff.h"

#include "base/text.h"
#include "base/whole.h"
#include "report/text_coverage.h"
#include "report/text_page.h"

enum {
    FITTING_GAINS = 6,
    FITTING_LOSSES = 3,
    DETAIL_COLUMN = 13,
};

static void print_measure(struct page *page, const struct diff *diff, const struct change *change)
{
    const struct place *before = &change->sides[SIDE_OLD];
    const struct place *after = &change->sides[SIDE_NEW];
    enum sort_key key = diff->request.key;

    if (before->heaviest && after->heaviest)
        page_print(page, STYLE_PLAIN, "  (%s -> %s", words_for_weight(before->weight, key).text,
                   words_for_weight(after->weight, key).text);
    else
        page_print(page, STYLE_PLAIN, after->heaviest ? "  (new" : "  (gone");
    if (key == SORT_LIVE)
        page_print(page, STYLE_PLAIN, ", %s blocks",
                   words_for_change((int64_t)(after->tally.live_blocks - before->tally.live_blocks),
                                    SORT_COUNT)
                       .text);
    if (diff->request.grouping != GROUP_LINE)
        page_print(page, STYLE_PLAIN, ", %s",
                   format_counted(change->sides[change_side(change)].paths, "stack").text);
    else if (before->frame && after->frame && before->frame->line &&
             before->frame->line != after->frame->line)
        page_print(page, STYLE_PLAIN, ", was line %u", before->frame->line);
    if (change->error)
        page_print(page, STYLE_WARNING, ", %s %s",
                   whole_magnitude(change_amount(change)) <= change->error ? "within the error of"
                                                                           : "error",
                   words_for_weight(change->error, key).text);
    page_print(page, STYLE_PLAIN, ")");
}

static void print_change(struct page *pages, const struct diff *diff, const struct change *change)
{
    struct page *page = &pages[change_side(change)];
    const struct place *place = &change->sides[change_side(change)];
    const struct profile_stack *stack = &place->heaviest->stack;
    const char *name =
        place->frame ? folding_name(page->folding, stack->frames[place->blamed_depth]) : NULL;
    enum grouping grouping = diff->request.grouping;

    page_print(page, STYLE_HEADING, "%11s  ",
               words_for_change(change_amount(change), diff->request.key).text);
    if (grouping == GROUP_MODULE && place->frame)
        page_print(page, STYLE_PLACE, "%s",
                   path_basename(place->frame->module ?: "generated code"));
    else if (grouping == GROUP_FUNCTION && name)
        page_print(page, STYLE_NAME, "%s", name);
    else
        page_frame(page, stack, place->blamed_depth);
    print_measure(page, diff, change);
    page_end_line(page);
    if (grouping != GROUP_LINE || !place->frame || change_amount(change) < 0)
        return;
    if (page->options->folding.unfold) {
        page_whole_stack(page, stack, place->blamed_depth + 1, DETAIL_COLUMN);
        return;
    }
    page_source(page, place->process, place->frame, DETAIL_COLUMN);

    frame_indexes callers = folding_callers(page->folding, stack, place->blamed_depth, 1);
    if (callers.count) {
        page_indent(page, DETAIL_COLUMN);
        page_callers(page, stack, place->blamed_depth,
                     place->paths > 1 ? "largest stack from " : "from ");
        page_end_line(page);
    }
    vector_free(&callers);
}

static void print_list(struct page *pages, const struct diff *diff, bool gains)
{
    struct page *page = &pages[SIDE_NEW];
    size_t limit = page_limit(page, gains ? FITTING_GAINS : FITTING_LOSSES);
    int64_t total = (int64_t)(gains ? diff->gained : -diff->lost);
    uint64_t rest = (uint64_t)total;
    size_t count = 0;

    VECTOR_FOR_EACH(change, &diff->changes)
        count += (change_amount(change) > 0) == gains;
    if (!count)
        return;
    page_end_line(page);
    page_print(page, gains ? STYLE_ALARM : STYLE_HEADING, gains ? "GREW  " : "SHRANK  ");
    page_print(page, STYLE_PLAIN, "%s in %s", words_for_change(total, diff->request.key).text,
               format_counted(count, "place").text);
    page_end_line(page);
    for (size_t i = 0; i < count && i < limit; i++) {
        const struct change *change = &diff->changes.items[gains ? i : diff->changes.count - 1 - i];

        print_change(pages, diff, change);
        rest -= (uint64_t)change_amount(change);
    }
    if (count > limit) {
        page_print(page, STYLE_FAINT, "%11s  in %s",
                   words_for_change((int64_t)rest, diff->request.key).text,
                   format_counted(count - limit, "more place").text);
        page_end_line(page);
    }
}

void text_write_diff(FILE *out, const struct named_diff *named, const struct text_options *options)
{
    const struct diff *diff = named->diff;
    enum sort_key key = diff->request.key;
    struct page pages[SIDE_COUNT];
    struct page *page = &pages[SIDE_NEW];

    for (enum side side = 0; side < SIDE_COUNT; side++) {
        pages[side] = page_open(out, diff->request.profiles[side], options);
        page_print(&pages[side], STYLE_HEADING, side == SIDE_OLD ? "OLD  " : "NEW  ");
        page_print(&pages[side], STYLE_PLAIN, "%s: ", named->names[side]);
        text_coverage_line(&pages[side]);
        text_warnings(&pages[side]);
    }
    page_end_line(page);
    page_print(page, STYLE_HEADING, "CHANGE  ");
    page_print(
        page, STYLE_PLAIN, "%s in %s: %s -> %s; %s unchanged",
        words_for_change((int64_t)(diff->totals[SIDE_NEW] - diff->totals[SIDE_OLD]), key).text,
        words_for_key(key), words_for_weight(diff->totals[SIDE_OLD], key).text,
        words_for_weight(diff->totals[SIDE_NEW], key).text,
        format_counted(diff->unchanged, "place").text);
    page_end_line(page);
    print_list(pages, diff, true);
    print_list(pages, diff, false);
    page_close(&pages[SIDE_OLD]);
    page_close(&pages[SIDE_NEW]);
}
