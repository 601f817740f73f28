#include "tui/bars.h"

#include "base/clock.h"

enum {
    MESSAGE_SECONDS = 5
};

void bars_say(struct bars *bars, const char *message)
{
    free(bars->message);
    bars->message = string_copy(message);
    bars->message_ns = clock_now_ns();
}

static void print_state(struct page *page, const struct bars *bars, const struct canvas *canvas,
                        const struct list *list)
{
    const struct activity *activity = canvas->activity;
    const struct profile *profile = activity->profile;
    char task[64];

    page_print(page, STYLE_HEADING, "memtrace  ");
    page_print(page, STYLE_PLAIN, "%s since %s", format_duration(profile->duration_ns).text,
               words_for_start(profile));
    if (bars->paused)
        page_print(page, STYLE_ALARM, "  PAUSED");
    if (activity->baseline_ns)
        page_print(page, STYLE_WARNING, "  baseline at %s",
                   format_duration(activity->baseline_ns).text);
    if (*list->filter && !list->is_typing)
        page_print(page, STYLE_WARNING, "  filter: %s", list->filter);
    if (canvas->options.progress && progress_describe(canvas->options.progress, task, sizeof(task)))
        page_print(page, STYLE_FAINT, "  %s", task);
}

static void print_keys(struct page *page, enum pane_kind pane)
{
    static const char *const in_list[] = {
        "h",    "Help", "Enter",    "Open", ">",    "Sort", "/",    "Filter", "Z",    "Pause", "m",
        "Mark", "f",    "Findings", "s",    "Scan", "w",    "Dump", "q",      "Quit", NULL};
    static const char *const in_stack[] = {"Esc",        "Back",         "Up/Down", "Scroll",
                                           "Left/Right", "Other stacks", NULL};
    static const char *const in_pane[] = {"Esc", "Back", "Up/Down", "Scroll", NULL};
    const char *const *keys = !pane ? in_list : pane == PANE_STACK ? in_stack : in_pane;

    for (; *keys; keys += 2) {
        page_print(page, STYLE_HEADING, "%s", keys[0]);
        page_print(page, STYLE_PLACE, ":%s ", keys[1]);
    }
}

void bars_draw(struct bars *bars, const struct canvas *canvas, const struct list *list,
               enum pane_kind pane)
{
    struct sheet sheet;
    struct page *page = sheet_open(&sheet, canvas);

    print_state(page, bars, canvas, list);
    sheet_draw(&sheet, canvas, 0, LOOK_PLAIN);

    if (clock_now_ns() - bars->message_ns > MESSAGE_SECONDS * SECOND_NS)
        bars_say(bars, NULL);
    page = sheet_open(&sheet, canvas);
    if (list->is_typing)
        page_print(page, STYLE_PLAIN, "Filter: %s_   (Enter keeps it, Esc clears it)",
                   list->filter);
    else if (bars->message)
        page_print(page, STYLE_PLAIN, "%s", bars->message);
    else
        print_keys(page, pane);
    sheet_draw(&sheet, canvas, canvas->height - 1,
               list->is_typing || bars->message ? LOOK_SELECTED : LOOK_PLAIN);
}
