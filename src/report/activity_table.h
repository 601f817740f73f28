/* The table of sites in the live view, for the screen and for plain summaries alike. */
#pragma once

#include "analysis/activity.h"
#include "report/text_page.h"

enum column {
    COLUMN_LIVE,
    COLUMN_ERROR,
    COLUMN_CHANGE,
    COLUMN_GROWTH,
    COLUMN_LOST,
    COLUMN_BLOCKS,
    COLUMN_RATE,
    COLUMN_TICK_ALLOCATIONS,
    COLUMN_TICK_FREES,
    COLUMN_PEAK,
    COLUMN_SITE,
    COLUMN_COUNT,
};

struct row_order {
    enum column column;
    bool inverted;
    const char *filter; /* part of a function, a file or a process's name; may be NULL */
    uint64_t process;   /* the id of the only one to list, or 0 */
};

typedef VECTOR(const struct activity_row *) row_list;

enum column column_for_key(enum sort_key key);
/* Some columns appear only once there is a baseline, a scan or a tick. */
bool column_is_shown(const struct activity *activity, enum column column);
row_list activity_table_rows(const struct activity *activity, const struct row_order *order);

/* Each prints whole lines. */
void activity_print_titles(struct page *page, const struct activity *activity,
                           const struct row_order *order);
void activity_print_row(struct page *page, const struct activity *activity,
                        const struct activity_row *row);

/* A page that shares the activity's folding. */
struct page activity_page(FILE *out, const struct activity *activity,
                          const struct text_options *options);
void activity_write_summary(FILE *out, const struct activity *activity,
                            const struct text_options *options);
