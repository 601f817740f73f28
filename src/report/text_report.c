#include "report/text_report.h"

#include <sys/param.h>

#include "analysis/workers.h"
#include "base/units.h"
#include "report/bare_offsets.h"
#include "report/text_coverage.h"
#include "report/text_findings.h"
#include "report/text_page.h"
#include "report/text_resident.h"
#include "report/text_sites.h"
#include "report/text_verdicts.h"

enum {
    FITTING_PROCESSES = 6,
    FITTING_DETAILS = 3,
    FITTING_SKIPPED = 20,
    SCREEN_LINES = 22, /* of 24, since a traced run adds two */
};

static bool has_objects(const struct profile *profile)
{
    VECTOR_FOR_EACH(process, &profile->processes) {
        if (process->facts.has_objects)
            return true;
    }
    return false;
}

static void print_process_row(struct page *page, const struct profile_process *process)
{
    const struct totals *heap = &process->figures.totals[STORAGE_MALLOC];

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

static void print_processes(struct page *page, const process_order *order)
{
    size_t limit = page_limit(page, FITTING_PROCESSES);

    page_end_line(page);
    page_print(page, STYLE_HEADING, "PROCESSES  ");
    page_print(page, STYLE_PLAIN, "%s; together their heaps peaked at %s",
               format_counted(order->count, "program").text,
               format_size(page->profile->peak_bytes).text);
    page_end_line(page);
    page_print(page, STYLE_FAINT, "%10s  %10s  %11s", "heap peak", "heap live", "mapped peak");
    if (has_objects(page->profile))
        page_print(page, STYLE_FAINT, "  objects peak");
    page_end_line(page);
    for (size_t i = 0; i < order->count && i < limit; i++)
        print_process_row(page, order->items[i]);
    if (order->count > limit) {
        page_print(page, STYLE_FAINT, "  and %s (--top N lists more)",
                   format_counted(order->count - limit, "smaller one").text);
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

static bool has_lost(struct page *page __attribute__((unused)),
                     const struct profile_process *process)
{
    struct scan_figures scan = profile_process_scan(process);

    return scan_leaked_bytes(&scan) > 0;
}

static bool is_growing(struct page *page, const struct profile_process *process)
{
    enum {
        NOTABLE_BYTES = 256 << 10
    };
    struct ranking growing =
        ranking_create(page->folding, &(struct ranking_request){page->profile, process, STORAGE_OWN,
                                                                SORT_GROWTH, GROUP_LINE});
    uint64_t bytes = growing.total_weight + process->figures.unexplained_bytes +
                     process->figures.file_gain_bytes;

    ranking_free(&growing);
    return bytes >= NOTABLE_BYTES && !process->facts.from_start;
}

static void put_first(struct page *page, process_order *order,
                      bool (*is_wanted)(struct page *, const struct profile_process *))
{
    process_order first = {0};
    size_t others = 0;

    VECTOR_FOR_EACH(process, order) {
        if (is_wanted(page, *process))
            vector_push(&first, *process);
        else
            order->items[others++] = *process;
    }
    vector_append(&first, order->items, others);
    vector_free(order);
    *order = first;
}

/* Only a few processes are shown in detail, and a small one that leaks or grows must be among them.
 */
static void print_details(struct page *page, process_order *order)
{
    if (order->count > 1) {
        put_first(page, order, is_growing);
        put_first(page, order, has_lost);
    }
    for (size_t i = 0; order->count && i < page_limit(page, FITTING_DETAILS); i++) {
        process_order workers = workers_take(order, text_sites_can_merge(page->options));
        bool has_sites = false;

        VECTOR_FOR_EACH(worker, &workers)
            has_sites |= (*worker)->sites.count > 0;
        if (i == 0 || has_sites)
            text_sites(page, &workers, i > 0);
        vector_free(&workers);
    }
}

/*
 * Nearly every C++ program shows one offset, that of libstdc++'s pool for exceptions. Advice on
 * the runtime alone is not worth pushing the report's first lines off the screen.
 */
static bool is_worth_room(struct page *page, const struct bare_offsets *bare, size_t lines)
{
    VECTOR_FOR_EACH(frame, &bare->printed) {
        if (folding_ownership(page->folding, *frame) != OWNER_RUNTIME)
            return true;
    }
    return bare->lines > SCREEN_LINES || bare->lines + lines <= SCREEN_LINES;
}

static void print_name_advice(struct page *page, const struct bare_offsets *bare)
{
    static const char heading[] = "NO NAMES  ";
    const struct name_adviser *adviser = &page->options->names;
    string_list lines = adviser->advise(adviser->context, page->profile, &bare->printed);

    if (!is_worth_room(page, bare, 1 + lines.count))
        string_list_free(&lines);
    if (lines.count) {
        page_end_line(page);
        page_print(page, STYLE_HEADING, heading);
    }
    VECTOR_FOR_EACH(line, &lines) {
        page_indent(page, strlen(heading));
        page_print(page, STYLE_PLAIN, "%s", *line);
        page_end_line(page);
    }
    string_list_free(&lines);
}

void text_report_write(FILE *out, const struct profile *profile, const struct text_options *options)
{
    struct bare_offsets bare = bare_offsets_start(profile);
    struct text_options own = *options;
    struct page page = page_open(out, profile, &own);
    process_order order = processes_by_size(profile);

    own.bare = &bare;
    if (profile->is_inspection && order.count == 1 && order.items[0]->resident.end.is_known) {
        text_inspection(&page, order.items[0]);
    } else {
        text_coverage(&page);
        text_totals(&page);
        text_findings(&page);
        if (order.count > 1 || (order.count && profile->skipped.count))
            print_processes(&page, &order);
        print_details(&page, &order);
        if (profile->skipped.count)
            print_skipped(&page);
    }
    own.bare = NULL;
    if (bare.printed.count && options->names.advise)
        print_name_advice(&page, &bare);
    bare_offsets_free(&bare);
    vector_free(&order);
    page_close(&page);
}
