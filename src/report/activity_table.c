#include "report/activity_table.h"

#include <math.h>

#include "base/text.h"
#include "base/whole.h"
#include "report/activity_header.h"
#include "report/activity_resident.h"
#include "report/brief_words.h"
#include "report/text_coverage.h"

enum {
    SUMMARY_PROCESSES = 5,
    SUMMARY_ROWS = 10,
    RATE_SCALE = 100,
};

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

/* Samples of page faults are no blocks, and their bytes are an estimate. */
static bool is_of_touches(const struct activity_row *row)
{
    return row->group.heaviest->storage == STORAGE_TOUCHED;
}

static int64_t value_of(const struct activity_row *row, enum column column)
{
    const struct site_figures *figures = &row->group.figures;
    const int64_t values[COLUMN_COUNT] = {
        [COLUMN_LIVE] = (int64_t)figures->tally.live_bytes,
        [COLUMN_ERROR] = column == COLUMN_ERROR ? (int64_t)live_bytes_error(figures) : 0,
        [COLUMN_CHANGE] = row->movement.bytes_since,
        [COLUMN_GROWTH] = row->movement.bytes_per_second,
        [COLUMN_LOST] = (int64_t)row->movement.lost_bytes,
        [COLUMN_BLOCKS] = is_of_touches(row) ? 0 : (int64_t)figures->tally.live_blocks,
        [COLUMN_RATE] = (int64_t)row->movement.allocations_per_second,
        [COLUMN_TICK_ALLOCATIONS] = scaled_rate(row->movement.allocations_per_tick),
        [COLUMN_TICK_FREES] = scaled_rate(row->movement.frees_per_tick),
        [COLUMN_PEAK] = (int64_t)figures->bytes_at_peak,
    };

    return values[column];
}

/* A site that is mostly untouched is ranked by the part of it that is resident. */
static int64_t rank_of(const struct activity_row *row, enum column column)
{
    return column == COLUMN_LIVE && site_group_is_hollow(&row->group)
               ? (int64_t)site_group_resident(&row->group)
               : value_of(row, column);
}

static struct formatted format_estimate(uint64_t bytes)
{
    struct formatted text;

    snprintf(text.text, sizeof(text.text), "~%.8s", words_brief(bytes, true).text);
    return text;
}

static struct formatted text_of(const struct activity_row *row, enum column column)
{
    int64_t value = value_of(row, column);

    if (!value)
        return (struct formatted){"-"};
    if (column == COLUMN_LIVE && is_of_touches(row))
        return format_estimate((uint64_t)value);
    if (column == COLUMN_CHANGE || column == COLUMN_GROWTH)
        return words_brief_change(value, column == COLUMN_GROWTH ? "/s" : "");
    if (column == COLUMN_TICK_ALLOCATIONS || column == COLUMN_TICK_FREES)
        return value < 1000 * (int64_t)RATE_SCALE
                   ? words_for_rate((uint64_t)value, RATE_SCALE)
                   : words_brief((uint64_t)value / RATE_SCALE, false);
    if (column == COLUMN_PEAK)
        return format_share((uint64_t)value,
                            row->group.key.pool || !storage_is_pool(row->group.heaviest->storage)
                                ? profile_site_peak(row->process, row->group.heaviest)
                                : profile_process_pools(row->process).peak_bytes);
    return words_brief((uint64_t)value, column != COLUMN_BLOCKS && column != COLUMN_RATE);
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
                     : ORDER(rank_of(b, order->column), rank_of(a, order->column));

    result = result ?: ORDER(rank_of(b, COLUMN_LIVE), rank_of(a, COLUMN_LIVE))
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

/* What sets the row apart from plain heap blocks. It comes first, since a long name is cut off. */
static void print_kind(struct page *page, const struct activity *activity,
                       const struct activity_row *row)
{
    const struct site_group *group = &row->group;
    enum storage storage = group->heaviest->storage;
    const char *pool = group->heaviest->is_of_objects ? "py" : group->key.pool;
    const char *kind = storage == STORAGE_MALLOC ? "" : pool ?: storage_names[storage];

    if (is_of_touches(row) && !grouping_is_by_label(activity->grouping))
        page_print(page, STYLE_FAINT, "first touched by ");
    else if (site_group_is_hollow(group))
        page_print(page, STYLE_FAINT, "[%s%s%s resident] ", kind, *kind ? ", " : "",
                   words_brief(site_group_resident(group), true).text);
    else if (*kind)
        page_print(page, STYLE_FAINT, "[%s] ", kind);
    else if (group->cause == CAUSE_REPLACES && group->growth.trend != TREND_GROWING)
        page_print(page, STYLE_FAINT, "[replaces] ");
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
    print_kind(page, activity, row);
    page_print(page, STYLE_NAME, "%s%s", row->name, *row->name ? "  " : "");
    page_print(page, STYLE_PLACE, "%s", row->place);
    page_end_line(page);
}

struct page activity_page(FILE *out, const struct activity *activity,
                          const struct text_options *options)
{
    return (struct page){out, activity->profile, options, activity->folding,
                         .working_folder = NULL};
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
    activity_print_resident(&page, activity, 0, RESIDENT_UNLIMITED);
    activity_print_titles(&page, activity, &order);
    for (size_t i = 0; i < rows.count && i < page_limit(&page, SUMMARY_ROWS); i++)
        activity_print_row(&page, activity, rows.items[i]);
    page_end_line(&page);
    vector_free(&rows);
}
