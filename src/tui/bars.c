/* The screen's first line, with the run's state, and its last, with the keys or a message. */
#include "base/clock.h"
#include "tui/view.h"

enum {
    MESSAGE_SECONDS = 5
};

void view_say(struct view *view, const char *message)
{
    free(view->message);
    view->message = string_copy(message);
    view->message_ns = clock_now_ns();
}

static void print_state(struct page *page, const struct view *view)
{
    const struct activity *activity = view->activity;
    const struct profile *profile = activity->profile;
    char task[64];

    page_print(page, STYLE_HEADING, "memtrace  ");
    page_print(page, STYLE_PLAIN, "%s since %s", format_duration(profile->duration_ns).text,
               words_for_start(profile));
    if (view->paused)
        page_print(page, STYLE_ALARM, "  PAUSED");
    if (activity->baseline_ns)
        page_print(page, STYLE_WARNING, "  baseline at %s",
                   format_duration(activity->baseline_ns).text);
    if (*view->filter && !view->is_typing)
        page_print(page, STYLE_WARNING, "  filter: %s", view->filter);
    if (view->options.progress && progress_describe(view->options.progress, task, sizeof(task)))
        page_print(page, STYLE_FAINT, "  %s", task);
}

static void print_keys(struct page *page, const struct view *view)
{
    static const char *const in_list[] = {
        "h",    "Help", "Enter",    "Open", ">",    "Sort", "/",    "Filter", "Z",    "Pause", "m",
        "Mark", "f",    "Findings", "s",    "Scan", "w",    "Dump", "q",      "Quit", NULL};
    static const char *const in_stack[] = {"Esc",        "Back",         "Up/Down", "Scroll",
                                           "Left/Right", "Other stacks", NULL};
    static const char *const in_pane[] = {"Esc", "Back", "Up/Down", "Scroll", NULL};
    const char *const *keys = !view->pane ? in_list : view->pane == PANE_STACK ? in_stack : in_pane;

    for (; *keys; keys += 2) {
        page_print(page, STYLE_HEADING, "%s", keys[0]);
        page_print(page, STYLE_PLACE, ":%s ", keys[1]);
    }
}

void bars_draw(struct view *view)
{
    struct sheet sheet;
    struct page *page = sheet_open(&sheet, view);

    print_state(page, view);
    sheet_draw(&sheet, view, 0, LOOK_PLAIN);

    if (clock_now_ns() - view->message_ns > MESSAGE_SECONDS * SECOND_NS)
        view_say(view, NULL);
    page = sheet_open(&sheet, view);
    if (view->is_typing)
        page_print(page, STYLE_PLAIN, "Filter: %s_   (Enter keeps it, Esc clears it)",
                   view->filter);
    else if (view->message)
        page_print(page, STYLE_PLAIN, "%s", view->message);
    else
        print_keys(page, view);
    sheet_draw(&sheet, view, view->height - 1,
               view->is_typing || view->message ? LOOK_SELECTED : LOOK_PLAIN);
}
