#include "report/text_site.h"

#include "report/text_coverage.h"
#include "report/text_verdicts.h"

enum {
    VALUE_COLUMN = 13,
    FRAME_COLUMN = 5,
};

static void begin_row(struct page *page, const char *label)
{
    page_print(page, STYLE_FAINT, "  %s", label);
    page_indent(page, VALUE_COLUMN);
}

static void print_amount(struct page *page, const char *label, struct amount amount)
{
    begin_row(page, label);
    page_print(page, STYLE_PLAIN, "%s in %s", format_size(amount.bytes).text,
               format_counted(amount.blocks, "block").text);
}

static void print_bounds(struct page *page, uint64_t bytes, double variance)
{
    if (variance > 0)
        page_print(page, STYLE_WARNING, " (%s)", words_for_bounds(bytes, variance, SORT_LIVE).text);
}

static void print_figures(struct page *page, const struct profile_process *process,
                          const struct profile_site *site)
{
    const struct site_figures *figures = &site->figures;
    const struct tally *tally = &figures->tally;
    uint64_t ticks = ticks_measured(&process->figures.ticks);

    print_amount(page, "live", (struct amount){tally->live_blocks, tally->live_bytes});
    print_bounds(page, tally->live_bytes, figures->variances.live_bytes);
    if (site->age_ns)
        page_print(page, STYLE_PLAIN, ", about %s old", format_duration(site->age_ns).text);
    page_end_line(page);
    if (site->residence.is_known) {
        begin_row(page, "resident");
        page_print(page, STYLE_PLAIN, "%s",
                   format_size(tally->live_bytes - site->residence.untouched_bytes).text);
        if (site->residence.pinned_bytes)
            page_print(page, STYLE_PLAIN, "; it pins %s of free heap",
                       format_size(site->residence.pinned_bytes).text);
        page_end_line(page);
    }
    if (site->residence.lost_mappings) {
        print_amount(
            page, "lost",
            (struct amount){site->residence.lost_mappings, site->residence.lost_mapped_bytes});
        page_end_line(page);
    }
    for (size_t i = 0; i < REACH_COUNT; i++) {
        if (site->scan.amounts[i].blocks) {
            print_amount(page, reachability_names[i], site->scan.amounts[i]);
            page_end_line(page);
        }
    }
    begin_row(page, "at peak");
    page_print(page, STYLE_PLAIN, "%s (%s)", format_size(figures->bytes_at_peak).text,
               format_share(figures->bytes_at_peak, profile_site_peak(process, site)).text);
    print_bounds(page, figures->bytes_at_peak, figures->variances.bytes_at_peak);
    page_end_line(page);
    print_amount(page, "allocated", (struct amount){tally->allocations, tally->allocated_bytes});
    print_bounds(page, tally->allocated_bytes, figures->variances.allocated_bytes);
    page_print(page, STYLE_PLAIN, "; %s freed, %s temporary", format_count(tally->frees).text,
               format_count(figures->temporary).text);
    page_end_line(page);
    if (tally->cancelled) {
        begin_row(page, "cancelled");
        page_print(page, STYLE_PLAIN, "%s", format_counted(tally->cancelled, "block").text);
        page_end_line(page);
    }
    if (ticks) {
        begin_row(page, "per frame");
        page_print(page, STYLE_PLAIN, "%s allocated, %s freed; %s allocated in the worst frame",
                   words_for_rate(figures->in_ticks.allocations, ticks).text,
                   words_for_rate(figures->in_ticks.frees, ticks).text,
                   format_count(figures->in_ticks.worst_allocations).text);
        page_end_line(page);
    }
}

static void print_labels(struct page *page, const struct profile_site *site)
{
    for (size_t i = 0; i < LABEL_COUNT; i++) {
        if (!site->labels.of[i])
            continue;
        begin_row(page, label_names[i]);
        page_print(page, STYLE_NAME, "%s", site->labels.of[i]);
        if (i == LABEL_TYPE && site->type_blocks)
            page_print(page, STYLE_PLAIN, " (%s)", format_counted(site->type_blocks, "block").text);
        page_end_line(page);
    }
}

static void print_evidence(struct page *page, const struct profile_process *process,
                           const struct profile_site *site)
{
    struct site_group group = {.figures = site->figures,
                               .scan = site->scan,
                               .holds = site->holds,
                               .weight = site->figures.tally.live_bytes,
                               .heaviest = site,
                               .holder = site->holder};

    if (site->history)
        group.history = *site->history;
    group.growth = profile_site_growth(process, site);
    group.cause = site->settled.cause;
    text_evidence(page, process, &group, site->holds.blocks ? SORT_LOST : SORT_STEADY, 2);
}

static void print_frames(struct page *page, const struct profile_process *process,
                         const struct profile_stack *stack)
{
    size_t blamed = folding_blame(page->folding, stack);

    for (size_t depth = 0; depth < stack->depth; depth++) {
        const struct profile_frame *frame = profile_frame_at(page->profile, stack, depth);

        page_print(page, STYLE_ALARM, "%s", depth == blamed ? "  >" : "");
        page_indent(page, FRAME_COLUMN - 1);
        page_frame(page, stack, depth);
        if (frame->inlined && !page->options->folding.unfold)
            page_print(page, STYLE_FAINT, " (inlined)");
        page_end_line(page);
        page_source(page, process, frame, FRAME_COLUMN + 1);
    }
    if (!stack->complete || !stack->depth) {
        page_indent(page, FRAME_COLUMN - 1);
        page_print(page, STYLE_WARNING, stack->depth ? LABEL_STACK_CUT : LABEL_NO_STACK);
        page_end_line(page);
    }
}

void text_site(struct page *page, const struct profile_process *process,
               const struct profile_site *site)
{
    if (site->number)
        page_print(page, STYLE_HEADING, "SITE %u  ", site->number);
    page_print(page, STYLE_PLAIN, "%s%s memory of ", site->suppressed ? "suppressed " : "",
               site->storage == STORAGE_MALLOC ? "heap" : storage_names[site->storage]);
    page_process_name(page, &process->facts);
    page_print(page, STYLE_PLAIN, ", ");
    page_ending(page, &process->facts);
    page_end_line(page);
    print_figures(page, process, site);
    print_labels(page, site);
    print_evidence(page, process, site);
    page_end_line(page);
    print_frames(page, process, &site->stack);
}

void text_site_write(FILE *out, const struct profile *profile,
                     const struct profile_process *process, const struct profile_site *site,
                     const struct text_options *options)
{
    struct page page = page_open(out, profile, options);

    text_coverage(&page);
    page_end_line(&page);
    text_site(&page, process, site);
    page_close(&page);
}
