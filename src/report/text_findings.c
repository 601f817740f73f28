#include "report/text_findings.h"

#include <inttypes.h>

#include "base/units.h"

enum {
    STACK_COLUMN = 20
};

static void print_title(struct page *page, const struct finding_figures *figures)
{
    AUTO_FREE char *title = words_for_finding(figures);

    page_print(page, STYLE_ALARM, "  %s", title);
    page_print(page, STYLE_PLAIN, " (0x%" PRIx64, figures->address);
    if (figures->block_id)
        page_print(page, STYLE_PLAIN, ", block %" PRIu64, figures->block_id);
    page_print(page, STYLE_PLAIN, ")");
    if (figures->count > 1 && figures->kind != FINDING_ESCAPED)
        page_print(page, STYLE_PLAIN, ", %s", format_counted(figures->count, "time").text);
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

static void print_finding(struct page *page, const struct profile_process *process,
                          const struct profile_finding *finding)
{
    const struct profile_stack *stack =
        finding->figures.kind == FINDING_ESCAPED ? NULL : &finding->stack;
    AUTO_FREE char *labels = words_for_labels(&finding->figures.labels);

    print_title(page, &finding->figures);
    if (page->profile->processes.count > 1) {
        page_print(page, STYLE_PLAIN, ", in ");
        page_process_name(page, &process->facts);
    }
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
        page_source(page, process,
                    profile_frame_at(page->profile, stack, folding_blame(page->folding, stack)),
                    STACK_COLUMN);
}

void text_findings(struct page *page)
{
    size_t limit = page_limit(page, 4);
    size_t count = 0;

    VECTOR_FOR_EACH(process, &page->profile->processes) {
        VECTOR_FOR_EACH(finding, &process->findings) {
            if (count == 0) {
                page_end_line(page);
                page_print(page, STYLE_ALARM, "FINDINGS");
                page_end_line(page);
            }
            if (count++ < limit)
                print_finding(page, process, finding);
        }
    }
    if (count > limit) {
        page_print(page, STYLE_PLAIN, "  and %s (--top N lists more)",
                   format_counted(count - limit, "more finding").text);
        page_end_line(page);
    }
}
