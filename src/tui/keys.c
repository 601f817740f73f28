/* What each key does. They follow htop's where it has one for the purpose. */
#include <limits.h>
#include <sys/param.h>
#include <wchar.h>

#include "base/clock.h"
#include "tui/view.h"

enum {
    SLOWEST_SECONDS = 64
};

/* Returns whether the key moves. `position` ends up from 0 to `last`. */
static bool move(const struct view *view, int key, size_t *position, size_t last)
{
    size_t from = MIN(*position, last);
    size_t step = key == PRESSED_PAGE_UP || key == PRESSED_PAGE_DOWN ? view->page_rows : 1;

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
    view->selected_id = list_selection(view) ? list_selection(view)->id : 0;
}

static void type(struct view *view, int key)
{
    size_t length = strlen(view->filter);

    if (key == PRESSED_ENTER || key == PRESSED_ESCAPE) {
        view->is_typing = false;
        length = key == PRESSED_ENTER ? length : 0;
    } else if (key == PRESSED_BACKSPACE) {
        while (length && (view->filter[--length] & 0xc0) == 0x80)
            continue;
    } else if (key >= ' ' && key < PRESSED_UP && length + MB_LEN_MAX < sizeof(view->filter)) {
        size_t added = wcrtomb(view->filter + length, (wchar_t)key, &(mbstate_t){0});

        length += added <= MB_LEN_MAX ? added : 0;
    }
    view->filter[length] = '\0';
    view->selected_id = 0;
}

static void open_pane(struct view *view, enum pane pane)
{
    view->pane = view->pane == pane ? PANE_NONE : pane;
    view->pane_top = pane == PANE_OUTPUT ? SIZE_MAX : 0;
}

static bool press_in_pane(struct view *view, int key)
{
    if (key == PRESSED_ESCAPE || key == PRESSED_ENTER || key == PRESSED_BACKSPACE || key == 'q') {
        view->pane = PANE_NONE;
    } else if (view->pane == PANE_STACK && (key == PRESSED_LEFT || key == PRESSED_RIGHT)) {
        view->stack_index += key == PRESSED_RIGHT ? 1 : view->stack_index ? SIZE_MAX : 0;
        view->stack_frames = NULL;
        view->pane_top = 0;
    } else {
        return move(view, key, &view->pane_top, view->pane_last_top);
    }
    return true;
}

static void sort_by(struct view *view, enum column column)
{
    view->order.column = column;
    view->order.inverted = false;
}

static void sort_by_neighbour(struct view *view, unsigned step)
{
    do
        sort_by(view, (view->order.column + step) % COLUMN_COUNT);
    while (!column_is_shown(view->activity, view->order.column));
}

static void choose_next_process(struct view *view)
{
    bool is_next = !view->order.process;
    uint64_t chosen = 0;

    VECTOR_FOR_EACH(process, &view->activity->processes) {
        chosen = is_next ? process->id : chosen;
        is_next = process->id == view->order.process;
    }
    view->order.process = chosen;
    view->selected_id = 0;
}

static void press_in_list(struct view *view, int key)
{
    if (move(view, key, &view->selected, MAX(view->rows.count, 1) - 1)) {
        hold_selection(view);
    } else if (key == PRESSED_ENTER && list_selection(view)) {
        hold_selection(view);
        view->stack_index = 0;
        view->stack_frames = NULL;
        open_pane(view, PANE_STACK);
    } else if (key == '>' || key == '.' || key == PRESSED_F0 + 6 || key == PRESSED_RIGHT) {
        sort_by_neighbour(view, 1);
    } else if (key == '<' || key == ',' || key == PRESSED_LEFT) {
        sort_by_neighbour(view, COLUMN_COUNT - 1);
    } else if (key == 'M') {
        sort_by(view, COLUMN_LIVE);
    } else if (key == 'I') {
        view->order.inverted = !view->order.inverted;
    } else if (key == '/' || key == '\\' || key == PRESSED_F0 + 3 || key == PRESSED_F0 + 4) {
        view->is_typing = true;
    } else if (key == PRESSED_ESCAPE) {
        *view->filter = '\0';
        view->order.process = 0;
    } else if (key == PRESSED_TAB) {
        choose_next_process(view);
    } else if (key == 'm') {
        activity_mark(view->activity);
        sort_by(view, COLUMN_CHANGE);
    } else if (key == 'u') {
        view->activity->baseline_ns = 0;
        if (view->order.column == COLUMN_CHANGE)
            sort_by(view, COLUMN_LIVE);
    }
}

static void change_refresh(struct view *view, bool slower)
{
    uint64_t *refresh = &view->wishes.refresh_ns;

    *refresh = slower ? MIN(*refresh * 2, SLOWEST_SECONDS * SECOND_NS)
                      : MAX(*refresh / 2, SCREEN_FASTEST_MS * MILLISECOND_NS);

    AUTO_FREE char *message = string_format("refreshing every %s", format_duration(*refresh).text);
    view_say(view, message);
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
    else if (key == 'Z' || key == ' ' || key == 'p')
        view->paused = !view->paused;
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
    view_say(view, NULL);
    if (view->is_typing)
        type(view, key);
    else if (!(view->pane && press_in_pane(view, key)) && !press_anywhere(view, key) && !view->pane)
        press_in_list(view, key);
    list_arrange(view);
}
