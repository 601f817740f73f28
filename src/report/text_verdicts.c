#include "report/text_verdicts.h"

#include "analysis/coverage.h"
#include "analysis/short_name.h"
#include "analysis/suppression_files.h"
#include "analysis/verdicts.h"
#include "base/text.h"
#include "report/resident_words.h"

enum {
    SPARK_WIDTH = 16
};

/* What the totals leave out, and the reader must not miss. */
static void print_beyond_totals(struct page *page, const struct verdicts *verdicts)
{
    string_list sentences = words_beyond_verdicts(page->profile, verdicts);

    VECTOR_FOR_EACH(sentence, &sentences) {
        page_print(page, STYLE_WARNING, "  ! %s", *sentence);
        page_end_line(page);
    }
    string_list_free(&sentences);
}

void text_totals(struct page *page)
{
    struct verdicts verdicts = verdicts_of_profile(page->folding, page->profile);
    struct verdict_words words = words_for_verdicts(page->profile, &verdicts);
    struct amount suppressed = verdicts.scan.amounts[REACH_SUPPRESSED];
    uint64_t suppressed_findings = profile_sum_figures(page->profile).suppressed_findings;

    if (!coverage_sees_heap(page->profile))
        return;
    page_end_line(page);
    page_print(page, verdicts_lost_bytes(&verdicts) ? STYLE_ALARM : STYLE_HEADING, "LOST ");
    page_print(page,
               verdicts.scanned_processes || verdicts.earlier_scan_ns ? STYLE_PLAIN : STYLE_WARNING,
               "%s", words.lost.text);
    if (*words.lost_caveat.text)
        page_print(page, STYLE_WARNING, " %s", words.lost_caveat.text);
    page_print(page, STYLE_HEADING, "   GROWING ");
    page_print(page, STYLE_PLAIN, "%s", words.growing.text);
    if (*words.growing_caveat.text)
        page_print(page, STYLE_ALARM, " %s", words.growing_caveat.text);
    page_print(page, STYLE_HEADING, "   STEADY ");
    page_print(page, STYLE_PLAIN, "%s", words.steady.text);
    if (page->profile->sample_interval) {
        page_print(page, STYLE_HEADING, "   UNDECIDED ");
        page_print(page, STYLE_PLAIN, "%s", words.undecided.text);
    }
    if (suppressed.blocks)
        page_print(page, STYLE_PLAIN, "   suppressed %s", format_size(suppressed.bytes).text);
    if (scan_leaked_bytes(&verdicts.pool_scan))
        page_print(page, STYLE_WARNING, "   lost in pools %s",
                   format_size(scan_leaked_bytes(&verdicts.pool_scan)).text);
    if (suppressed_findings)
        page_print(page, STYLE_PLAIN, "   %s suppressed",
                   format_counted(suppressed_findings, "finding").text);
    page_end_line(page);
    print_beyond_totals(page, &verdicts);
    VECTOR_FOR_EACH(pattern, &page->profile->unused_suppressions) {
        page_print(page, STYLE_WARNING, "  unused suppression: %s%s",
                   text_starts_with(*pattern, FINDING_PATTERN_PREFIX) ? "" : "leak:", *pattern);
        page_end_line(page);
    }
}

static void print_sparkline(struct page *page, const struct growth_clock *clock,
                            const struct site_group *group)
{
    uint64_t values[SPARK_WIDTH];

    for (size_t i = 0; i < SPARK_WIDTH; i++) {
        size_t sample = i * clock->count / (SPARK_WIDTH - 1);

        values[i] = sample < clock->count ? group->history.live_bytes[sample]
                                          : group->figures.tally.live_bytes;
    }

    AUTO_FREE char *line = words_for_sparkline(values, SPARK_WIDTH, page->options->unicode);
    page_print(page, STYLE_PLACE, "%s", line);
}

static void print_site_name(struct page *page, const struct profile_site *site)
{
    AUTO_FREE char *name = folding_describe_site(page->folding, &site->stack);

    page_print(page, STYLE_PLAIN, "%s", name);
}

void text_root(struct page *page, const struct profile_holder *holder)
{
    static const char *const roots[ROOT_KIND_COUNT] = {
        "a global",     "the stack",     "a thread-local variable",    "a register",
        "an epoll set", "mapped memory", "memory that was not traced", "the kernel",
    };
    AUTO_FREE char *global = holder->name ? short_name(holder->name) : NULL;

    page_print(page, STYLE_FAINT, "held by ");
    page_print(page, STYLE_PLAIN, "%s%s", global ? "the global " : "",
               global ? global : roots[holder->root]);
    if (holder->tid)
        page_print(page, STYLE_PLAIN, " of thread %u", holder->tid);
}

static void print_holder(struct page *page, const struct profile_process *process,
                         const struct site_group *group)
{
    const struct profile_holder *holder = group->holder;
    AUTO_FREE char *previous = folding_describe_site(page->folding, &group->heaviest->stack);

    text_root(page, holder);
    for (size_t i = 0; i < holder->site_count; i++) {
        char *name =
            folding_describe_site(page->folding, &process->sites.items[holder->sites[i]].stack);
        bool repeats = strcmp(name, previous) == 0;

        free(previous);
        previous = name;
        if (!repeats && page->column + strlen(name) + strlen(" ->  ...") > page->options->width) {
            page_print(page, STYLE_FAINT, " ...");
            return;
        }
        if (!repeats)
            page_print(page, STYLE_PLAIN, " -> %s", name);
    }
    if (holder->shortened)
        page_print(page, STYLE_FAINT, " ...");
}

static void print_holdings(struct page *page, const struct profile_process *process,
                           const struct site_group *group)
{
    const struct profile_holding *largest = NULL;

    VECTOR_FOR_EACH(holding, &process->holdings) {
        if (&process->sites.items[holding->holder] == group->heaviest &&
            (!largest || holding->amount.bytes > largest->amount.bytes))
            largest = holding;
    }
    page_print(page, STYLE_PLAIN, "%s itself, and it alone holds %s in %s",
               format_size(group->scan.amounts[REACH_LOST].bytes).text,
               format_size(group->holds.bytes).text,
               format_counted(group->holds.blocks, "block").text);
    if (largest) {
        page_print(page, STYLE_PLAIN, ", as from ");
        print_site_name(page, &process->sites.items[largest->held]);
    }
}

void text_evidence(struct page *page, const struct profile_process *process,
                   const struct site_group *group, enum sort_key key, size_t column)
{
    uint64_t possible = group->scan.amounts[REACH_POSSIBLE].bytes;
    const char *cause = words_for_cause(group->cause, group->growth.trend == TREND_GROWING);

    if (group->growth.trend == TREND_GROWING) {
        page_indent(page, column);
        print_sparkline(page, &process->figures.clock, group);
        page_print(page, STYLE_PLAIN, "  +%s/s", format_size(group->growth.bytes_per_second).text);
        if (group->age_ns)
            page_print(page, STYLE_PLAIN, ", blocks about %s old",
                       format_duration(group->age_ns).text);
        page_end_line(page);
    }
    if (cause) {
        page_indent(page, column);
        page_print(page, STYLE_FAINT, "%s", cause);
        page_end_line(page);
    }
    if (key == SORT_LOST ? !group->holds.blocks : !group->holder)
        return;
    page_indent(page, column);
    if (key == SORT_LOST)
        print_holdings(page, process, group);
    else
        print_holder(page, process, group);
    if (key != SORT_LOST && possible > group->weight / 2)
        page_print(page, STYLE_FAINT, " (interior pointers only)");
    page_end_line(page);
}
