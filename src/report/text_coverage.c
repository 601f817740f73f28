#include "report/text_coverage.h"

#include "analysis/coverage.h"
#include "base/units.h"

void text_coverage_line(struct page *page)
{
    const struct profile *profile = page->profile;
    const struct coverage coverage = coverage_of_profile(profile);

    page_print(page, STYLE_PLAIN, "%s since %s; %s %s", format_duration(profile->duration_ns).text,
               words_for_start(profile), profile->sample_interval ? "estimated" : "traced",
               format_size(coverage.traced_bytes).text);
    if (coverage.resident_bytes)
        page_print(page, STYLE_PLAIN, ", resident %s", format_size(coverage.resident_bytes).text);
    if (coverage.bytes_of)
        page_print(page, STYLE_PLAIN, " in %s", coverage.bytes_of->facts.comm);
    page_print(page, STYLE_PLAIN, "; ");
    page_print(page, coverage.sum.dropped_events ? STYLE_ALARM : STYLE_PLAIN, "%s dropped",
               format_counted(coverage.sum.dropped_events, "event").text);
    page_print(page, STYLE_PLAIN, "; ");
    page_print(page, coverage.cut_allocations ? STYLE_WARNING : STYLE_PLAIN, "%s cut",
               format_counted(coverage.cut_allocations, "stack").text);
    if (coverage.cut_allocations)
        page_print(page, STYLE_WARNING, " (%s)",
                   format_share(coverage.cut_allocations, coverage.allocations).text);
    page_end_line(page);
}

void text_warnings(struct page *page)
{
    string_list warnings = words_for_warnings(page->profile, page_limit(page, 4));

    VECTOR_FOR_EACH(warning, &warnings) {
        if (page->listed_doubt && strcmp(page->listed_doubt, *warning) == 0)
            continue;
        page_print(page, STYLE_WARNING, "  ! %s", *warning);
        page_end_line(page);
    }
    string_list_free(&warnings);
}

void text_coverage(struct page *page)
{
    page_print(page, STYLE_HEADING, "Coverage: ");
    text_coverage_line(page);
    text_warnings(page);
}
