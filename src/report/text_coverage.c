/* The report's opening: what was seen, and each way in which that falls short. */
#include "analysis/coverage.h"
#include "base/units.h"
#include "report/text_page.h"

static void print_line(struct page *page, const struct coverage *coverage)
{
    const struct profile *profile = page->profile;

    page_print(page, STYLE_HEADING, "Coverage: ");
    page_print(
        page, STYLE_PLAIN, "%s since %s; traced %s", format_duration(profile->duration_ns).text,
        profile->processes.count && profile->processes.items[0].facts.from_start ? "the start"
                                                                                 : "attaching",
        format_size(coverage->traced_bytes).text);
    if (coverage->resident_bytes)
        page_print(page, STYLE_PLAIN, ", resident %s", format_size(coverage->resident_bytes).text);
    if (coverage->bytes_of)
        page_print(page, STYLE_PLAIN, " in %s", coverage->bytes_of->facts.comm);
    page_print(page, STYLE_PLAIN, "; ");
    page_print(page, coverage->dropped_events ? STYLE_ALARM : STYLE_PLAIN, "%s dropped",
               format_counted(coverage->dropped_events, "event").text);
    page_print(page, STYLE_PLAIN, "; ");
    page_print(page, coverage->cut_allocations ? STYLE_WARNING : STYLE_PLAIN, "%s cut",
               format_counted(coverage->cut_allocations, "stack").text);
    if (coverage->cut_allocations)
        page_print(page, STYLE_WARNING, " (%s)",
                   format_share(coverage->cut_allocations, coverage->allocations).text);
    page_end_line(page);
}

static void warn(struct page *page, const struct profile_process *process, const char *text)
{
    page_print(page, STYLE_WARNING, "  ! ");
    if (process && page->profile->processes.count > 1) {
        page_process_name(page, &process->facts);
        page_print(page, STYLE_PLAIN, ": ");
    }
    page_print(page, STYLE_WARNING, "%s", text);
    page_end_line(page);
}

static void warn_of_processes(struct page *page)
{
    size_t limit = page_limit(page, 4);
    size_t count = 0;

    VECTOR_FOR_EACH(process, &page->profile->processes) {
        VECTOR_FOR_EACH(note, &process->facts.notes) {
            if (count++ < limit)
                warn(page, process, *note);
        }
    }
    if (count > limit) {
        AUTO_FREE char *text = string_format("%s like these: see the dump",
                                             format_counted(count - limit, "more note").text);
        warn(page, NULL, text);
    }
}

void text_coverage(struct page *page)
{
    struct coverage coverage = coverage_of_profile(page->profile);

    print_line(page, &coverage);
    if (coverage.dropped_events)
        warn(page, NULL,
             "events were dropped, so figures are uncertain and bad frees may be missed; raise "
             "--ring-size");
    if (coverage.late_processes) {
        AUTO_FREE char *text = string_format(
            "blocks from before the attach are not counted (%s of unknown blocks ignored)",
            format_counted(coverage.untracked_frees, "free").text);
        warn(page, NULL, text);
    }
    VECTOR_FOR_EACH(note, &page->profile->notes)
        warn(page, NULL, *note);
    warn_of_processes(page);
}
