#include "report/text_processes.h"

#include <sys/param.h>

#include "analysis/programs.h"

enum {
    FITTING_PROCESSES = 6,
    FITTING_SKIPPED = 20,
};

static bool has_objects(const struct profile *profile)
{
    VECTOR_FOR_EACH(process, &profile->processes) {
        if (process->facts.has_objects)
            return true;
    }
    return false;
}

static void print_errors(struct page *page, const struct profile_process *process)
{
    struct scan_figures scan = profile_process_scan(process);
    uint64_t lost = scan_leaked_bytes(&scan);
    size_t findings = process->findings.count;
    bool knows_findings = process_knows_findings(&process->facts);
    bool knows_lost = process->figures.earlier_scan_ns ? lost > 0 : !verdicts_lack_scan(process);

    page_print(page, lost ? STYLE_ALARM : STYLE_PLAIN, "%10s  ",
               knows_lost ? format_size(lost).text : "unknown");
    page_print(page, findings ? STYLE_ALARM : STYLE_PLAIN, "%8s  ",
               findings || knows_findings ? format_count(findings).text : "unknown");
}

static void print_process_row(struct page *page, const struct profile_process *process)
{
    const struct totals *heap = &process->figures.totals[STORAGE_MALLOC];

    if (!page->profile->sample_interval)
        print_errors(page, process);
    if (process->facts.allocators.count)
        page_print(page, STYLE_PLAIN, "%10s  %10s  %11s  ", format_size(heap->peak_bytes).text,
                   format_size(heap->tally.live_bytes).text,
                   format_size(process->figures.totals[STORAGE_MAPPED].peak_bytes).text);
    else
        page_print(page, STYLE_WARNING, "%10s  %10s  %11s  ", "unknown", "unknown", "unknown");
    if (has_objects(page->profile))
        page_print(page, STYLE_PLAIN, "%12s  ",
                   process->facts.has_objects
                       ? format_size(profile_process_objects(process).peak_bytes).text
                       : "");
    page_process_name(page, &process->facts);
    if (process_owner(&process->facts))
        page_print(page, STYLE_PLAIN, " in %s", process_owner(&process->facts));
    page_print(page, STYLE_PLAIN, ", ");
    page_ending(page, &process->facts);
    page_end_line(page);
}

void text_processes(struct page *page, const process_order *order)
{
    size_t limit = page_limit(page, FITTING_PROCESSES);

    page_end_line(page);
    page_print(page, STYLE_HEADING, "PROCESSES  ");
    page_print(page, STYLE_PLAIN, "%s; together their heaps peaked at %s",
               format_counted(order->count, "program").text,
               format_size(page->profile->peak_bytes).text);
    page_end_line(page);
    if (!page->profile->sample_interval)
        page_print(page, STYLE_FAINT, "%10s  %8s  ", "lost", "findings");
    page_print(page, STYLE_FAINT, "%10s  %10s  %11s", "heap peak", "heap live", "mapped peak");
    if (has_objects(page->profile))
        page_print(page, STYLE_FAINT, "  objects peak");
    page_end_line(page);
    for (size_t i = 0; i < order->count && i < limit; i++)
        print_process_row(page, order->items[i]);
    if (order->count > limit) {
        page_print(page, STYLE_FAINT, "  and %s more (--top N lists them)",
                   format_count(order->count - limit).text);
        page_end_line(page);
    }
}

static void print_skipped(struct page *page)
{
    const skipped_list *skipped = &page->profile->skipped;
    size_t limit = MAX(page->options->top, FITTING_SKIPPED);

    page_end_line(page);
    page_print(page, STYLE_HEADING, "SKIPPED  ");
    page_print(page, STYLE_PLAIN, "%s", format_counted(skipped->count, "process").text);
    page_end_line(page);
    for (size_t i = 0; i < skipped->count && i < limit; i++) {
        page_print(page, STYLE_NAME, "  %s", skipped->items[i].comm);
        page_print(page, STYLE_PLAIN, " (pid %u): %s", skipped->items[i].pid,
                   skipped->items[i].reason);
        page_end_line(page);
    }
    if (skipped->count > limit) {
        page_print(page, STYLE_FAINT, "  and %s more (--top N lists them)",
                   format_count(skipped->count - limit).text);
        page_end_line(page);
    }
}

void text_skipped(struct page *page)
{
    AUTO_FREE char *unchosen = programs_describe_unchosen(page->profile);

    if (page->profile->skipped.count)
        print_skipped(page);
    if (!*unchosen)
        return;
    page_end_line(page);
    page_print(page, STYLE_HEADING, "NOT CHOSEN  ");
    page_print(page, STYLE_PLAIN, "%s", unchosen);
    page_end_line(page);
}
