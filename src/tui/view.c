#include "tui/view.h"

#include <limits.h>
#include <sys/param.h>
#include <wchar.h>

#include "base/clock.h"

enum {
    SLOWEST_SECONDS = 64
};

/* Returns whether the key moves. `position` ends up from 0 to `last`. */
static bool move(const struct view *view, int key, size_t *position, size_t last)
{
    size_t from = MIN(*position, last);
    size_t step = key == PRESSED_PAGE_UP || key == PRESSED_PAGE_DOWN ? view->canvas.page_rows : 1;

    if (key == PRESSED_UP || key == 'k' || key == PRESSED_PAGE_UP)
        *position = from - MIN(from, step);
    else if (key == PRESSED_DOWN || key == 'j' || key == PRESSED_PAGE_DOWN)
        *position = MIN(from + step, last);
    else if (key == PRESSED_HOME || key == PRESSED_END)
        *position = key == PRESSED_HOME ? 0 : last;
    else
        return false;
    return true;
}

static void hold_selection(struct view *view)
{
    view->list.selected_id = list_selection(&view->list) ? list_selection(&view->list)->id : 0;
}

static void type(struct view *view, int key)
{
    size_t length = strlen(view->list.filter);

    if (key == PRESSED_ENTER || key == PRESSED_ESCAPE) {
        view->list.is_typing = false;
        length = key == PRESSED_ENTER ? length : 0;
    } else if (key == PRESSED_BACKSPACE) {
        while (length && (view->list.filter[--length] & 0xc0) == 0x80)
            continue;
    } else if (key >= ' ' && key < PRESSED_UP && length + MB_LEN_MAX < sizeof(view->list.filter)) {
        size_t added = wcrtomb(view->list.filter + length, (wchar_t)key, &(mbstate_t){0});

        length += added <= MB_LEN_MAX ? added : 0;
    }
    view->list.filter[length] = '\0';
    view->list.selected_id = 0;
}

static void open_pane(struct view *view, enum pane_kind pane)
{
    view->pane.kind = view->pane.kind == pane ? PANE_NONE : pane;
    view->pane.top = pane == PANE_OUTPUT ? SIZE_MAX : 0;
}

static bool press_in_pane(struct view *view, int key)
{
    if (key == PRESSED_ESCAPE || key == PRESSED_ENTER || key == PRESSED_BACKSPACE || key == 'q') {
        view->pane.kind = PANE_NONE;
    } else if (view->pane.kind == PANE_STACK && (key == PRESSED_LEFT || key == PRESSED_RIGHT)) {
        view->pane.stack_index += key == PRESSED_RIGHT ? 1 : view->pane.stack_index ? SIZE_MAX : 0;
        view->pane.stack_frames = NULL;
        view->pane.top = 0;
    } else {
        return move(view, key, &view->pane.top, view->pane.last_top);
    }
    return true;
}

static void sort_by(struct view *view, enum column column)
{
    view->list.order.column = column;
    view->list.order.inverted = false;
}

static void sort_by_neighbour(struct view *view, unsigned step)
{
    do
        sort_by(view, (view->list.order.column + step) % COLUMN_COUNT);
    while (!column_is_shown(view->canvas.activity, view->list.order.column));
}

static void choose_next_process(struct view *view)
{
    bool is_next = !view->list.order.process;
    uint64_t chosen = 0;

    VECTOR_FOR_EACH(process, &view->canvas.activity->processes) {
        chosen = is_next ? process->id : chosen;
        is_next = process->id == view->list.order.process;
    }
    view->list.order.process = chosen;
    view->list.selected_id = 0;
}

static void press_in_list(struct view *view, int key)
{
    if (move(view, key, &view->list.selected, MAX(view->list.rows.count, 1) - 1)) {
        hold_selection(view);
    } else if (key == PRESSED_ENTER && list_selection(&view->list)) {
        hold_selection(view);
        view->pane.stack_index = 0;
        view->pane.stack_frames = NULL;
        open_pane(view, PANE_STACK);
    } else if (key == '>' || key == '.' || key == PRESSED_F0 + 6 || key == PRESSED_RIGHT) {
        sort_by_neighbour(view, 1);
    } else if (key == '<' || key == ',' || key == PRESSED_LEFT) {
        sort_by_neighbour(view, COLUMN_COUNT - 1);
    } else if (key == 'M') {
        sort_by(view, COLUMN_LIVE);
    } else if (key == 'I') {
        view->list.order.inverted = !view->list.order.inverted;
    } else if (key == '/' || key == '\\' || key == PRESSED_F0 + 3 || key == PRESSED_F0 + 4) {
        view->list.is_typing = true;
    } else if (key == PRESSED_ESCAPE) {
        *view->list.filter = '\0';
        view->list.order.process = 0;
    } else if (key == PRESSED_TAB) {
        choose_next_process(view);
    } else if (key == 'm') {
        activity_mark(view->canvas.activity);
        sort_by(view, COLUMN_CHANGE);
    } else if (key == 'u') {
        view->canvas.activity->baseline_ns = 0;
        if (view->list.order.column == COLUMN_CHANGE)
            sort_by(view, COLUMN_LIVE);
    }
}

static void change_refresh(struct view *view, bool slower)
{
    uint64_t *refresh = &view->wishes.refresh_ns;

    *refresh = slower ? MIN(*refresh * 2, SLOWEST_SECONDS * SECOND_NS)
                      : MAX(*refresh / 2, SCREEN_FASTEST_MS * MILLISECOND_NS);

    AUTO_FREE char *message = string_format("refreshing every %s", format_duration(*refresh).text);
    bars_say(&view->bars, message);
}

/* Returns whether the key is one of those that work everywhere. */
static bool press_anywhere(struct view *view, int key)
{
    if (key == 'q' || key == PRESSED_F0 + 10)
        view->wishes.quit = true;
    else if (key == 'h' || key == '?' || key == PRESSED_F0 + 1)
        open_pane(view, PANE_HELP);
    else if (key == 'f' || key == 'o' || key == 'S')
        open_pane(view, key == 'f' ? PANE_FINDINGS : key == 'o' ? PANE_OUTPUT : PANE_SCAN);
    else if (key == 'r')
        open_pane(view, PANE_RESIDENT);
    else if (key == 'Z' || key == ' ' || key == 'p')
        view->bars.paused = !view->bars.paused;
    else if (key == 's')
        view->wishes.scan = true;
    else if (key == 'w')
        view->wishes.dump = true;
    else if (key == '+' || key == '-')
        change_refresh(view, key == '+');
    else
        return false;
    return true;
}

void view_press(struct view *view, int key)
{
    bars_say(&view->bars, NULL);
    if (view->list.is_typing)
        type(view, key);
    else if (!(view->pane.kind && press_in_pane(view, key)) && !press_anywhere(view, key) &&
             !view->pane.kind)
        press_in_list(view, key);
    list_arrange(&view->list, view->canvas.activity);
}
