/* The main view: the header, the processes and the sites. */
#include <sys/param.h>

#include "tui/view.h"

enum {
    FOOT_LINES = 2, /* the selection's source line, and the keys */
    ROOMY_HEIGHT = 16,
};

void list_arrange(struct view *view)
{
    view->order.filter = *view->filter ? view->filter : NULL;
    vector_free(&view->rows);
    view->rows = activity_table_rows(view->activity, &view->order);
    view->selected = view->selected_id ? MIN(view->selected, MAX(view->rows.count, 1) - 1) : 0;
    for (size_t i = 0; i < view->rows.count; i++) {
        if (view->rows.items[i]->id == view->selected_id)
            view->selected = i;
    }
}

const struct activity_row *list_selection(const struct view *view)
{
    return view->selected < view->rows.count ? view->rows.items[view->selected] : NULL;
}

static size_t draw_head(struct view *view)
{
    struct sheet sheet;
    struct page *page = sheet_open(&sheet, view);
    string_list warnings = words_for_warnings(view->activity->profile, 1);

    activity_print_header(page, view->activity);
    for (size_t i = 0; i < warnings.count && i < view->height / 12; i++) {
        page_print(page, STYLE_WARNING, "! %s", warnings.items[i]);
        page_end_line(page);
    }
    string_list_free(&warnings);
    if (view->height >= ROOMY_HEIGHT) {
        page_end_line(page);
        activity_print_processes(page, view->activity, view->height / 6, view->order.process);
        page_end_line(page);
    }

    size_t row = sheet_draw(&sheet, view, 1, LOOK_PLAIN);
    activity_print_titles(sheet_open(&sheet, view), view->activity, &view->order);
    return sheet_draw(&sheet, view, row, LOOK_TITLES);
}

static void draw_selection(struct view *view, const struct activity_row *row)
{
    const struct profile_stack *stack = &row->group.heaviest->stack;
    struct sheet sheet;
    struct page *page = sheet_open(&sheet, view);

    if (stack->depth)
        page_source(page, row->process,
                    profile_frame_at(page->profile, stack, row->group.blamed_depth), 0);
    if (stack->depth && ftell(page->out) == 0)
        page_callers(page, stack, row->group.blamed_depth, "from ");
    sheet_draw(&sheet, view, view->height - FOOT_LINES, LOOK_PLAIN);
}

void list_draw(struct view *view)
{
    size_t top = draw_head(view);
    size_t room = view->page_rows = MAX(view->height, top + FOOT_LINES + 1) - top - FOOT_LINES;
    struct sheet sheet;

    view->first_row = MIN(view->first_row, MAX(view->rows.count, room) - room);
    view->first_row =
        MAX(MIN(view->first_row, view->selected), MAX(view->selected + 1, room) - room);
    for (size_t i = view->first_row; i < view->rows.count && i < view->first_row + room; i++) {
        activity_print_row(sheet_open(&sheet, view), view->activity, view->rows.items[i]);
        sheet_draw(&sheet, view, top + i - view->first_row,
                   i == view->selected ? LOOK_SELECTED : LOOK_PLAIN);
    }
    if (!list_selection(view))
        terminal_draw(view->terminal, top,
                      view->order.filter ? " No site matches the filter; Esc clears it."
                                         : " No allocation has been seen yet.",
                      LOOK_PLAIN);
    else if (view->height > top + FOOT_LINES)
        draw_selection(view, list_selection(view));
}
