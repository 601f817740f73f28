#include "tui/list.h"

#include <sys/param.h>

#include "report/activity_header.h"
#include "report/activity_resident.h"

enum {
    FOOT_LINES = 2, /* the selection's source line, and the keys */
    ROOMY_HEIGHT = 16,
};

void list_arrange(struct list *list, const struct activity *activity)
{
    list->order.filter = *list->filter ? list->filter : NULL;
    vector_free(&list->rows);
    list->rows = activity_table_rows(activity, &list->order);
    list->selected = list->selected_id ? MIN(list->selected, MAX(list->rows.count, 1) - 1) : 0;
    for (size_t i = 0; i < list->rows.count; i++) {
        if (list->rows.items[i]->id == list->selected_id)
            list->selected = i;
    }
}

const struct activity_row *list_selection(const struct list *list)
{
    return list->selected < list->rows.count ? list->rows.items[list->selected] : NULL;
}

/* It gets up to a third of the screen, as long as the sites keep a quarter. */
static size_t draw_resident(const struct list *list, const struct canvas *canvas, size_t row)
{
    size_t taken = row + 1 + canvas->height / 4 + FOOT_LINES; /* with the titles of the columns */
    size_t room = canvas->height < ROOMY_HEIGHT ? 0 : MAX(canvas->height, taken) - taken;
    struct sheet sheet;

    room = MIN(room, canvas->height / 3);
    activity_print_resident(sheet_open(&sheet, canvas), canvas->activity, list->order.process,
                            room);

    size_t end = sheet_draw(&sheet, canvas, row, LOOK_PLAIN);

    /* A line that is left over sets the sites apart. */
    return end + (end < row + room);
}

static size_t draw_head(const struct list *list, const struct canvas *canvas)
{
    struct sheet sheet;
    struct page *page = sheet_open(&sheet, canvas);
    string_list warnings = words_for_warnings(canvas->activity->profile, 1);

    activity_print_header(page, canvas->activity);
    for (size_t i = 0; i < warnings.count && i < canvas->height / 12; i++) {
        page_print(page, STYLE_WARNING, "! %s", warnings.items[i]);
        page_end_line(page);
    }
    string_list_free(&warnings);
    if (canvas->height >= ROOMY_HEIGHT) {
        page_end_line(page);
        activity_print_processes(page, canvas->activity, canvas->height / 6, list->order.process);
    }

    size_t row = draw_resident(list, canvas, sheet_draw(&sheet, canvas, 1, LOOK_PLAIN));
    activity_print_titles(sheet_open(&sheet, canvas), canvas->activity, &list->order);
    return sheet_draw(&sheet, canvas, row, LOOK_TITLES);
}

static void draw_selection(const struct canvas *canvas, const struct activity_row *row)
{
    const struct profile_stack *stack = &row->group.heaviest->stack;
    struct sheet sheet;
    struct page *page = sheet_open(&sheet, canvas);

    if (stack->depth)
        page_source(page, row->process,
                    profile_frame_at(page->profile, stack, row->group.blamed_depth), 0);
    if (stack->depth && ftell(page->out) == 0)
        page_callers(page, stack, row->group.blamed_depth, "from ");
    sheet_draw(&sheet, canvas, canvas->height - FOOT_LINES, LOOK_PLAIN);
}

void list_draw(struct list *list, struct canvas *canvas)
{
    size_t top = draw_head(list, canvas);
    size_t room = canvas->page_rows = MAX(canvas->height, top + FOOT_LINES + 1) - top - FOOT_LINES;
    struct sheet sheet;

    list->first_row = MIN(list->first_row, MAX(list->rows.count, room) - room);
    list->first_row =
        MAX(MIN(list->first_row, list->selected), MAX(list->selected + 1, room) - room);
    for (size_t i = list->first_row; i < list->rows.count && i < list->first_row + room; i++) {
        activity_print_row(sheet_open(&sheet, canvas), canvas->activity, list->rows.items[i]);
        sheet_draw(&sheet, canvas, top + i - list->first_row,
                   i == list->selected ? LOOK_SELECTED : LOOK_PLAIN);
    }
    if (!list_selection(list))
        terminal_draw(canvas->terminal, top,
                      list->order.filter ? " No site matches the filter; Esc clears it."
                                         : " No allocation has been seen yet.",
                      LOOK_PLAIN);
    else if (canvas->height > top + FOOT_LINES)
        draw_selection(canvas, list_selection(list));
}
