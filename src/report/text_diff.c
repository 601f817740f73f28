#include "report/text_diff.h"

#include "analysis/changed_stacks.h"
#include "base/text.h"
#include "base/whole.h"
#include "report/text_coverage.h"
#include "report/text_page.h"

enum {
    FITTING_GAINS = 6,
    FITTING_LOSSES = 3,
    FITTING_STACKS = 3,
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

/* Where the place has one stack, its amount is the place's own, and is not repeated. */
static void print_stack(struct page *pages, enum sort_key key, const struct stack_change *change,
                        bool is_alone)
{
    struct page *page = &pages[stack_change_side(change)];
    const struct profile_stack *stack = &change->sites[stack_change_side(change)]->site->stack;
    size_t depth = folding_blame(page->folding, stack);
    frame_indexes callers = folding_callers(page->folding, stack, depth, 1);
    bool unfolds = page->options->folding.unfold;

    if (!is_alone || (callers.count && !unfolds)) {
        page_indent(page, DETAIL_COLUMN);
        if (!is_alone)
            page_print(page, STYLE_PLAIN, "%s ",
                       words_for_change(stack_change_amount(change), key).text);
        if (unfolds || !callers.count)
            page_print(page, STYLE_FAINT, "in one stack");
        else
            page_callers(page, stack, depth, "from ");
        page_end_line(page);
    }
    if (unfolds)
        page_whole_stack(page, stack, depth + 1, DETAIL_COLUMN + (is_alone ? 0 : 2));
    vector_free(&callers);
}

static void print_stacks(struct page *pages, struct stack_matcher *matcher,
                         const struct change *change)
{
    struct page *page = &pages[SIDE_NEW];
    enum sort_key key = matcher->diff->request.key;
    stack_changes stacks = stack_changes_of(matcher, change);
    size_t limit = page_limit(page, change_amount(change) > 0 ? FITTING_STACKS : 1);
    uint64_t rest = 0;
    size_t changed = 0;

    VECTOR_FOR_EACH(stack, &stacks) {
        if (stack_change_amount(stack) && changed++ < limit)
            print_stack(pages, key, stack, stacks.count == 1);
        else
            rest += (uint64_t)stack_change_amount(stack);
    }
    if (changed > limit) {
        page_indent(page, DETAIL_COLUMN);
        page_print(page, STYLE_FAINT, "%s in %s", words_for_change((int64_t)rest, key).text,
                   format_counted(changed - limit, "more stack").text);
        page_end_line(page);
    }
    vector_free(&stacks);
}

static void print_change(struct page *pages, struct stack_matcher *matcher,
                         const struct change *change)
{
    const struct diff *diff = matcher->diff;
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
    if (grouping != GROUP_LINE || !place->frame)
        return;
    if (change_amount(change) > 0 && !page->options->folding.unfold)
        page_source(page, place->process, place->frame, DETAIL_COLUMN);
    print_stacks(pages, matcher, change);
}

/* `of` follows the list's total, and says what memory it is of. */
static void print_list(struct page *pages, struct stack_matcher *matcher, bool gains,
                       const char *of)
{
    const struct diff *diff = matcher->diff;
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
    page_print(page, STYLE_PLAIN, "%s%s in %s", words_for_change(total, diff->request.key).text, of,
               format_counted(count, "place").text);
    page_end_line(page);
    for (size_t i = 0; i < count && i < limit; i++) {
        const struct change *change = &diff->changes.items[gains ? i : diff->changes.count - 1 - i];

        print_change(pages, matcher, change);
        rest -= (uint64_t)change_amount(change);
    }
    if (count > limit) {
        page_print(page, STYLE_FAINT, "%11s  in %s",
                   words_for_change((int64_t)rest, diff->request.key).text,
                   format_counted(count - limit, "more place").text);
        page_end_line(page);
    }
}

/* The heap goes without saying where nothing else has changed. */
static const char *words_for_memory(const struct named_diff *named, const struct diff *diff)
{
    enum storage storage = diff->request.storage;

    if (storage == STORAGE_MALLOC)
        return named->beside.count ? " of the heap" : "";
    return storage == STORAGE_MAPPED   ? " of mapped memory"
           : storage == STORAGE_SHARED ? " of shared memory"
                                       : "";
}

static void print_total(struct page *page, const struct named_diff *named, const struct diff *diff)
{
    enum sort_key key = diff->request.key;

    page_print(page, STYLE_HEADING, "CHANGE  ");
    if (diff_is_blind(diff)) {
        page_print(page, STYLE_WARNING, "unknown for the heap, since no known allocator was found");
        page_end_line(page);
        return;
    }
    page_print(
        page, STYLE_PLAIN, "%s in %s%s: %s -> %s; %s unchanged",
        words_for_change((int64_t)(diff->totals[SIDE_NEW] - diff->totals[SIDE_OLD]), key).text,
        words_for_diff_key(&diff->request), words_for_memory(named, diff),
        words_for_weight(diff->totals[SIDE_OLD], key).text,
        words_for_weight(diff->totals[SIDE_NEW], key).text,
        format_counted(diff->unchanged.count, "place").text);
    page_end_line(page);
}

static void print_lists(struct page *pages, const struct named_diff *named, const struct diff *diff)
{
    struct stack_matcher matcher = stack_matcher_create(diff);

    print_list(pages, &matcher, true, words_for_memory(named, diff));
    print_list(pages, &matcher, false, words_for_memory(named, diff));
    stack_matcher_free(&matcher);
}

void text_write_diff(FILE *out, const struct named_diff *named, const struct text_options *options)
{
    struct page pages[SIDE_COUNT];
    struct page *page = &pages[SIDE_NEW];

    for (enum side side = 0; side < SIDE_COUNT; side++) {
        pages[side] = page_open(out, named->diff->request.profiles[side], options);
        page_print(&pages[side], STYLE_HEADING, side == SIDE_OLD ? "OLD  " : "NEW  ");
        page_print(&pages[side], STYLE_PLAIN, "%s: ", named->names[side]);
        text_coverage_line(&pages[side]);
        text_warnings(&pages[side]);
    }
    page_end_line(page);
    print_total(page, named, named->diff);
    VECTOR_FOR_EACH(other, &named->beside)
        print_total(page, named, *other);
    print_lists(pages, named, named->diff);
    VECTOR_FOR_EACH(other, &named->beside)
        print_lists(pages, named, *other);
    page_close(&pages[SIDE_OLD]);
    page_close(&pages[SIDE_NEW]);
}
