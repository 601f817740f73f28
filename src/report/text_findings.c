#include "report/text_findings.h"

#include <inttypes.h>
#include <sys/param.h>

#include "report/failure_words.h"

enum {
    LABEL_COLUMN = 4,
    STACK_COLUMN = 20,
    FITTING_FINDINGS = 4,
};

static void print_title(struct page *page, const struct finding_figures *figures, uint64_t times)
{
    AUTO_FREE char *title = words_for_finding(figures);

    page_print(page, STYLE_ALARM, "  %s", title);
    page_print(page, STYLE_PLAIN, " (0x%" PRIx64, figures->address);
    if (figures->block_id)
        page_print(page, STYLE_PLAIN, ", block %" PRIu64, figures->block_id);
    page_print(page, STYLE_PLAIN, ")");
    if (times > 1 && figures->kind != FINDING_ESCAPED)
        page_print(page, STYLE_PLAIN, ", %s", format_counted(times, "time").text);
}

static void print_stack(struct page *page, const char *label, const struct profile_stack *stack)
{
    if (!stack->frames)
        return;

    size_t depth = folding_blame(page->folding, stack);
    page_print(page, STYLE_PLAIN, "    %s", label);
    page_indent(page, STACK_COLUMN);
    page_frame(page, stack, depth);
    if (!page->options->folding.unfold)
        page_callers(page, stack, depth, " <- ");
    page_end_line(page);
    if (page->options->folding.unfold)
        page_whole_stack(page, stack, depth + 1, STACK_COLUMN);
}

void text_failure_processes(struct page *page, const struct failure *failure, size_t column)
{
    size_t room = page->options->width - MIN(page->options->width, column + strlen("in  ..."));
    AUTO_FREE char *command = words_for_command(&failure->processes.items[0]->facts, room);
    AUTO_FREE char *others = words_for_other_processes(failure);

    page_indent(page, column);
    page_print(page, STYLE_FAINT, "in ");
    page_print(page, STYLE_PLAIN, "%s", command);
    page_end_line(page);
    if (!*others)
        return;
    page_indent(page, column);
    page_print(page, STYLE_FAINT, "%s", others);
    page_end_line(page);
}

static void print_finding(struct page *page, const struct failure *failure)
{
    const struct profile_finding *finding = failure->finding;
    const struct profile_stack *stack =
        finding->figures.kind == FINDING_ESCAPED ? NULL : &finding->stack;
    AUTO_FREE char *labels = words_for_labels(&finding->figures.labels);

    print_title(page, &finding->figures, failure->times);
    page_end_line(page);
    if (*labels) {
        page_print(page, STYLE_NAME, "    %s", labels);
        page_end_line(page);
    }
    for (size_t i = 0; i < FINDING_STACKS; i++) {
        struct labelled_stack each = words_for_finding_stack(finding, i);

        print_stack(page, each.label, each.stack);
    }
    if (stack && stack->depth && !page->options->folding.unfold)
        page_source(page, failure->processes.items[0],
                    profile_frame_at(page->profile, stack, folding_blame(page->folding, stack)),
                    STACK_COLUMN);
    if (page->profile->processes.count > 1 ||
        page->options->conditions.is_wanted[CONDITION_FINDING])
        text_failure_processes(page, failure, LABEL_COLUMN);
}

void text_finding_list(struct page *page, const failure_list *findings, size_t fitting)
{
    size_t limit = page_limit(page, fitting);

    for (size_t i = 0; i < findings->count && i < limit; i++)
        print_finding(page, &findings->items[i]);
    if (findings->count > limit) {
        page_print(page, STYLE_PLAIN, "  and %s (--top N lists more)",
                   format_counted(findings->count - limit, "more finding").text);
        page_end_line(page);
    }
}

void text_findings(struct page *page)
{
    if (page->has_listed_findings)
        return;

    failure_list findings = failures_find(page->folding, page->profile, CONDITION_FINDING, false);

    if (findings.count) {
        page_end_line(page);
        page_print(page, STYLE_ALARM, "FINDINGS");
        page_end_line(page);
        text_finding_list(page, &findings, FITTING_FINDINGS);
    }
    failures_free(&findings);
}
