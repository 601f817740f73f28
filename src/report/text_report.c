#include "report/text_report.h"

#include "analysis/workers.h"
#include "report/bare_offsets.h"
#include "report/text_coverage.h"
#include "report/text_failures.h"
#include "report/text_findings.h"
#include "report/text_processes.h"
#include "report/text_resident.h"
#include "report/text_sites.h"
#include "report/text_verdicts.h"

enum {
    FITTING_DETAILS = 3,
    SCREEN_LINES = 22, /* of 24, since a traced run adds two */
};

static bool has_erred(struct page *page __attribute__((unused)),
                      const struct profile_process *process)
{
    struct scan_figures scan = profile_process_scan(process);

    return scan_leaked_bytes(&scan) || process->findings.count;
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

static void print_details(struct page *page, process_order *order)
{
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

/* Only a few processes are shown, and a small one that leaks or grows must be among them. */
static void print_whole(struct page *page)
{
    const struct profile *profile = page->profile;
    process_order order = processes_by_size(profile);

    if (order.count > 1) {
        put_first(page, &order, is_growing);
        put_first(page, &order, has_erred);
    }
    if (profile->is_inspection && order.count == 1 && order.items[0]->resident.end.is_known) {
        text_inspection(page, order.items[0]);
    } else {
        text_coverage(page);
        text_totals(page);
        text_findings(page);
        text_lost_together(page);
        if (order.count > 1 || (order.count && profile->skipped.count))
            text_processes(page, &order);
        print_details(page, &order);
        text_skipped(page);
    }
    vector_free(&order);
}

void text_report_write(FILE *out, const struct profile *profile, const struct text_options *options)
{
    struct bare_offsets bare = bare_offsets_start(profile);
    struct text_options own = *options;
    struct page page = page_open(out, profile, &own);
    struct judgement judgement = conditions_judge(&options->conditions, profile, page.folding);

    own.bare = &bare;
    text_failures(&page, &judgement);
    if (!options->is_quiet && judgement.outcome != OUTCOME_PASSED)
        page_end_line(&page);
    if (!options->is_quiet)
        print_whole(&page);
    else
        text_warnings(&page);
    own.bare = NULL;
    if (bare.printed.count && options->names.advise)
        print_name_advice(&page, &bare);
    judgement_free(&judgement);
    bare_offsets_free(&bare);
    page_close(&page);
}
