#include "report/activity_table.h"

#include <inttypes.h>

#include <math.h>

#include "base/text.h"
#include "base/whole.h"
#include "report/text_coverage.h"

enum {
    SUMMARY_PROCESSES = 5,
    SUMMARY_ROWS = 10,
    RATE_SCALE = 100,
};

/* At most five characters, as in 37.2M. */
static struct formatted brief(uint64_t amount, bool is_bytes)
{
    const char *unit = is_bytes ? "KMGTPE" : "kMGTPE";
    double base = is_bytes ? 1024 : 1000;
    double value = (double)amount / base;
    struct formatted text;

    for (; value >= base - 0.5; unit++)
        value /= base;
    if (amount < (is_bytes ? 1024 : 100000))
        snprintf(text.text, sizeof(text.text), "%" PRIu64 "%s", amount, is_bytes ? "B" : "");
    else
        snprintf(text.text, sizeof(text.text), "%.*f%c", value < 99.95, value, *unit);
    return text;
}

static struct formatted brief_change(int64_t change, const char *suffix)
{
    struct formatted text;

    snprintf(text.text, sizeof(text.text), "%c%.8s%.8s", change < 0 ? '-' : '+',
             brief(whole_magnitude(change), true).text, suffix);
    return text;
}

static int64_t scaled_rate(double per_tick)
{
    return (int64_t)whole_from(ceil(per_tick * RATE_SCALE));
}

static const struct {
    const char *title;
    int width;
} columns[COLUMN_COUNT] = {
    [COLUMN_LIVE] = {"LIVE", 6},         [COLUMN_ERROR] = {"ERROR", 6},
    [COLUMN_CHANGE] = {"CHANGE", 7},     [COLUMN_GROWTH] = {"GROWTH", 8},
    [COLUMN_LOST] = {"LOST", 6},         [COLUMN_BLOCKS] = {"BLOCKS", 7},
    [COLUMN_RATE] = {"ALLOC/s", 8},      [COLUMN_TICK_ALLOCATIONS] = {"ALLOC/f", 7},
    [COLUMN_TICK_FREES] = {"FREE/f", 6}, [COLUMN_PEAK] = {"PEAK", 5},
    [COLUMN_SITE] = {"SITE", 0},
};

static int64_t value_of(const struct activity_row *row, enum column column)
{
    const struct site_figures *figures = &row->group.figures;
    const int64_t values[COLUMN_COUNT] = {
        [COLUMN_LIVE] = (int64_t)figures->tally.live_bytes,
        [COLUMN_ERROR] = column == COLUMN_ERROR ? (int64_t)live_bytes_error(figures) : 0,
        [COLUMN_CHANGE] = row->movement.bytes_since,
        [COLUMN_GROWTH] = row->movement.bytes_per_second,
        [COLUMN_LOST] = (int64_t)row->movement.lost_bytes,
        [COLUMN_BLOCKS] = (int64_t)figures->tally.live_blocks,
        [COLUMN_RATE] = (int64_t)row->movement.allocations_per_second,
        [COLUMN_TICK_ALLOCATIONS] = scaled_rate(row->movement.allocations_per_tick),
        [COLUMN_TICK_FREES] = scaled_rate(row->movement.frees_per_tick),
        [COLUMN_PEAK] = (int64_t)figures->bytes_at_peak,
    };

    return values[column];
}

static struct formatted text_of(const struct activity_row *row, enum column column)
{
    int64_t value = value_of(row, column);

    if (!value)
        return (struct formatted){"-"};
    if (column == COLUMN_CHANGE || column == COLUMN_GROWTH)
        return brief_change(value, column == COLUMN_GROWTH ? "/s" : "");
    if (column == COLUMN_TICK_ALLOCATIONS || column == COLUMN_TICK_FREES)
        return value < 1000 * (int64_t)RATE_SCALE ? words_for_rate((uint64_t)value, RATE_SCALE)
                                                  : brief((uint64_t)value / RATE_SCALE, false);
    if (column == COLUMN_PEAK)
        return format_share((uint64_t)value,
                            row->group.key.pool || !storage_is_pool(row->group.heaviest->storage)
                                ? profile_site_peak(row->process, row->group.heaviest)
                                : profile_process_pools(row->process).peak_bytes);
    return brief((uint64_t)value, column != COLUMN_BLOCKS && column != COLUMN_RATE);
}

enum column column_for_key(enum sort_key key)
{
    static const enum column by_key[SORT_KEY_COUNT] = {
        [SORT_PEAK] = COLUMN_PEAK,  [SORT_ALLOCATED] = COLUMN_RATE,
        [SORT_COUNT] = COLUMN_RATE, [SORT_TEMPORARY] = COLUMN_RATE,
        [SORT_LOST] = COLUMN_LOST,  [SORT_GROWTH] = COLUMN_GROWTH,
    };

    return by_key[key];
}

bool column_is_shown(const struct activity *activity, enum column column)
{
    return (column != COLUMN_ERROR || activity->profile->sample_interval) &&
           (column != COLUMN_CHANGE || activity->baseline_ns) &&
           (column != COLUMN_LOST || activity->scan_ns) &&
           ((column != COLUMN_TICK_ALLOCATIONS && column != COLUMN_TICK_FREES) ||
            activity->ticks.ended);
}

static int compare_rows(const void *left, const void *right, void *context)
{
    const struct activity_row *a = *(const struct activity_row *const *)left;
    const struct activity_row *b = *(const struct activity_row *const *)right;
    const struct row_order *order = context;
    int result = order->column == COLUMN_SITE
                     ? strcmp(a->name, b->name) ?: strverscmp(a->place, b->place)
                     : ORDER(value_of(b, order->column), value_of(a, order->column));

    result = result ?: ORDER(value_of(b, COLUMN_LIVE), value_of(a, COLUMN_LIVE))
                    ?: ORDER(value_of(b, COLUMN_RATE), value_of(a, COLUMN_RATE)) ?: ORDER(a->id, b->id);
    return order->inverted ? -result : result;
}

static bool is_listed(const struct activity *activity, const struct activity_row *row,
                      const struct row_order *order)
{
    const char *filter = order->filter;

    return !filter || strcasestr(row->name, filter) || strcasestr(row->place, filter) ||
           strcasestr(row->group.key.pool ?: "", filter) ||
           (activity->processes.count > 1 && strcasestr(row->process->facts.comm, filter));
}

row_list activity_table_rows(const struct activity *activity, const struct row_order *order)
{
    const struct profile_process *only = NULL;
    row_list rows = {0};

    VECTOR_FOR_EACH(process, &activity->processes)
        only = process->id == order->process ? process->process : only;
    VECTOR_FOR_EACH(row, &activity->rows) {
        if ((!only || row->process == only) && is_listed(activity, row, order))
            vector_push(&rows, row);
    }
    if (rows.count)
        qsort_r(rows.items, rows.count, sizeof(*rows.items), compare_rows, (void *)order);
    return rows;
}

static struct formatted format_overhead(double share)
{
    struct formatted text = {"<1%"};

    if (share >= 0.01)
        snprintf(text.text, sizeof(text.text), "%.0f%%", share * 100);
    return text;
}

static void print_figure(struct page *page, const char *label, enum style style, const char *figure)
{
    page_print(page, STYLE_PLACE, "%s%s ", page->column ? "  " : "", label);
    page_print(page, style, "%s", figure);
}

static void print_annotated(struct page *page, const struct activity *activity)
{
    const struct tick_totals *ticks = &activity->ticks;

    for (size_t storage = STORAGE_POOLED; storage < STORAGE_COUNT; storage++) {
        if (activity->sum.totals[storage].tally.live_bytes)
            print_figure(page, storage_names[storage], STYLE_HEADING,
                         brief(activity->sum.totals[storage].tally.live_bytes, true).text);
    }
    if (ticks->ended)
        print_figure(page, "frames", STYLE_HEADING, brief(ticks->ended, false).text);
    if (ticks->worst) {
        print_figure(page, "worst", STYLE_HEADING,
                     format_counted(ticks->worst_allocations, "allocation").text);
        page_print(page, STYLE_FAINT, " in frame %" PRIu64, ticks->worst);
    }
    if (page->column)
        page_end_line(page);
}

void activity_print_header(struct page *page, const struct activity *activity)
{
    AUTO_FREE char *spark =
        words_for_sparkline(activity->heap_samples, ACTIVITY_SAMPLES, page->options->unicode);
    uint64_t now_ns = activity->profile->duration_ns;

    print_figure(page, "heap", STYLE_HEADING,
                 brief(activity->sum.totals[STORAGE_MALLOC].tally.live_bytes, true).text);
    page_print(page, STYLE_WARNING, " %s", spark);
    print_figure(page, "peak", STYLE_HEADING, brief(activity->profile->peak_bytes, true).text);
    print_figure(page, "mapped", STYLE_HEADING,
                 brief(activity->sum.totals[STORAGE_MAPPED].tally.live_bytes, true).text);
    print_figure(page, "resident", STYLE_HEADING, brief(activity->sum.rss_bytes, true).text);
    page_end_line(page);
    print_figure(page, "alloc/s", STYLE_HEADING,
                 brief(activity->allocations_per_second, false).text);
    print_figure(page, "dropped", activity->dropped_events ? STYLE_ALARM : STYLE_HEADING,
                 brief(activity->dropped_events, false).text);
    if (activity->profile->skipped.count)
        print_figure(page, "skipped", STYLE_HEADING,
                     brief(activity->profile->skipped.count, false).text);
    if (activity->findings)
        print_figure(page, "findings", STYLE_ALARM, brief(activity->findings, false).text);
    if (activity->scan_ns) {
        print_figure(page, "lost", activity->lost_bytes ? STYLE_ALARM : STYLE_HEADING,
                     brief(activity->lost_bytes, true).text);
        page_print(page, STYLE_FAINT, " %s ago", format_duration(now_ns - activity->scan_ns).text);
    }
    print_figure(page, "est. overhead", STYLE_HEADING, format_overhead(activity->overhead).text);
    /* The estimate has only the traps, so it would understate a slowdown of a few percent. */
    if (activity->overhead >= 0.01 && activity->cpu_ns &&
        activity->overhead_ns >= activity->cpu_ns / 20)
        page_print(page, STYLE_WARNING, " (%s)",
                   format_slowdown(activity->overhead_ns, activity->cpu_ns).text);
    page_end_line(page);
    print_annotated(page, activity);
}

static void print_process(struct page *page, const struct activity_process *each, bool is_chosen)
{
    const struct profile_process *process = each->process;
    bool is_seen = process->facts.allocators.count > 0;

    page_print(
        page, is_chosen ? STYLE_HEADING : STYLE_PLAIN, "%c%7u %6s %6s %8s %8s %8s  ",
        is_chosen ? '>' : ' ', process->facts.pid,
        is_seen ? brief(process->figures.totals[STORAGE_MALLOC].tally.live_bytes, true).text : "?",
        is_seen ? brief(process->figures.totals[STORAGE_MAPPED].tally.live_bytes, true).text : "?",
        brief(process->figures.rss_bytes, true).text,
        is_seen ? brief(each->movement.allocations_per_second, false).text : "?",
        format_overhead(each->overhead).text);
    page_print(page, STYLE_NAME, "%s", process->facts.comm);
    if (process_owner(&process->facts))
        page_print(page, STYLE_PLACE, " [%s]", process_owner(&process->facts));
    if (!process_is_traced(&process->facts))
        page_print(page, STYLE_WARNING, ", %s", words_for_ending(&process->facts).text);
    for (size_t i = 1; i < process->facts.command.count && page->column < page->options->width; i++)
        page_print(page, STYLE_FAINT, " %.*s", (int)(page->options->width - page->column - 1),
                   process->facts.command.items[i]);
    page_end_line(page);
}

/* The chosen process takes the last line if it is further down. */
void activity_print_processes(struct page *page, const struct activity *activity, size_t limit,
                              uint64_t chosen)
{
    size_t count = activity->processes.count;
    size_t last = limit - 1;

    for (size_t i = limit; i < count; i++)
        last = activity->processes.items[i].id == chosen ? i : last;
    page_print(page, STYLE_FAINT, "%8s %6s %6s %8s %8s %8s  COMMAND", "PID", "HEAP", "MAPPED",
               "RESIDENT", "ALLOC/s", "OVERHEAD");
    if (count > limit)
        page_print(page, STYLE_FAINT, " (%zu of %s)", limit, format_count(count).text);
    page_end_line(page);
    for (size_t i = 0; i < count && i < limit; i++) {
        const struct activity_process *each = &activity->processes.items[i + 1 < limit ? i : last];

        print_process(page, each, each->id == chosen);
    }
}

void activity_print_titles(struct page *page, const struct activity *activity,
                           const struct row_order *order)
{
    static const char *const marks[2][2] = {{"v", "^"}, {"▼", "▲"}};

    for (enum column column = 0; column < COLUMN_COUNT; column++) {
        bool sorts = column == order->column;
        const char *mark =
            marks[page->options->unicode][order->inverted != (column == COLUMN_SITE)];

        if (!column_is_shown(activity, column))
            continue;
        if (column == COLUMN_SITE && activity->processes.count > 1)
            page_print(page, STYLE_PLAIN, "%7s ", "PID");
        page_print(page, sorts ? STYLE_HEADING : STYLE_PLAIN, "%*s%s",
                   column == COLUMN_SITE ? 5 : columns[column].width, columns[column].title,
                   sorts ? mark : " ");
    }
    page_end_line(page);
}

void activity_print_row(struct page *page, const struct activity *activity,
                        const struct activity_row *row)
{
    const struct site_group *group = &row->group;

    for (enum column column = 0; column < COLUMN_SITE; column++) {
        int64_t value = value_of(row, column);
        enum style style = value ? STYLE_PLAIN : STYLE_FAINT;

        if (value > 0 && (column == COLUMN_CHANGE || column == COLUMN_GROWTH))
            style = STYLE_WARNING;
        else if (value && column == COLUMN_LOST)
            style = STYLE_ALARM;
        if (column_is_shown(activity, column))
            page_print(page, style, "%*s ", columns[column].width, text_of(row, column).text);
    }
    if (activity->processes.count > 1)
        page_print(page, STYLE_PLAIN, "%7u ", row->process->facts.pid);
    page_print(page, STYLE_WARNING, "%s",
               group->growth.trend != TREND_GROWING ? " "
               : page->options->unicode             ? "↑"
                                                    : "^");
    if (group->heaviest->storage != STORAGE_MALLOC)
        page_print(page, STYLE_FAINT, "[%s] ",
                   group->key.pool ?: storage_names[group->heaviest->storage]);
    page_print(page, STYLE_NAME, "%s%s", row->name, *row->name ? "  " : "");
    page_print(page, STYLE_PLACE, "%s", row->place);
    page_end_line(page);
}

struct page activity_page(FILE *out, const struct activity *activity,
                          const struct text_options *options)
{
    return (struct page){out, activity->profile, options, activity->folding, NULL, 0};
}

void activity_write_summary(FILE *out, const struct activity *activity,
                            const struct text_options *options)
{
    struct page page = activity_page(out, activity, options);
    struct row_order order = {.column = column_for_key(options->sort)};
    row_list rows = activity_table_rows(activity, &order);
    time_t now = time(NULL);
    struct tm parts;
    char clock[16];

    strftime(clock, sizeof(clock), "%H:%M:%S", localtime_r(&now, &parts));
    page_print(&page, STYLE_HEADING, "%s  ", clock);
    text_coverage_line(&page);
    text_warnings(&page);
    activity_print_header(&page, activity);
    activity_print_processes(&page, activity, page_limit(&page, SUMMARY_PROCESSES), 0);
    activity_print_titles(&page, activity, &order);
    for (size_t i = 0; i < rows.count && i < page_limit(&page, SUMMARY_ROWS); i++)
        activity_print_row(&page, activity, rows.items[i]);
    page_end_line(&page);
    vector_free(&rows);
}
