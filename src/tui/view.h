/* What the screen shows, and how keys change it. Only the screen's thread uses this. */
#pragma once

#include "report/activity_table.h"
#include "tui/screen.h"
#include "tui/terminal.h"

enum pane {
    PANE_NONE,
    PANE_STACK,
    PANE_FINDINGS,
    PANE_SCAN,
    PANE_OUTPUT,
    PANE_HELP,
};

struct view {
    struct screen_options options;
    struct terminal *terminal;
    size_t height;
    size_t width;
    struct activity *activity;
    struct screen_wishes wishes;
    bool paused;
    char *message;
    uint64_t message_ns;

    /* The list */
    struct row_order order;
    char filter[64];
    bool is_typing;
    row_list rows;
    uint64_t selected_id; /* 0 while the selection rests on the first line */
    size_t selected;
    size_t first_row;
    size_t page_rows;

    /* What covers it */
    enum pane pane;
    size_t pane_top;
    size_t pane_last_top;
    size_t stack_index;
    const uint32_t *stack_frames; /* of the stack that is shown, which keeps its place */
    char *scan_report;
};

/* keys.c */
void view_press(struct view *view, int key);

/* list.c: sorts and filters the rows anew, and finds the selected one among them. */
void list_arrange(struct view *view);
void list_draw(struct view *view);
const struct activity_row *list_selection(const struct view *view);

/* pane.c */
void pane_draw(struct view *view);
void pane_note_scan(struct view *view);

/* bars.c: the first line and the last. */
void bars_draw(struct view *view);
void view_say(struct view *view, const char *message);

/* Pages print into a buffer, whose lines then go to the terminal. */
struct sheet {
    struct text_buffer buffer;
    struct text_options options;
    struct page page;
};

struct page *sheet_open(struct sheet *sheet, const struct view *view);
/* Returns the row after the last one drawn. */
size_t sheet_draw(struct sheet *sheet, const struct view *view, size_t row, enum line_look look);
