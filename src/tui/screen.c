/* The thread that reads keys and draws, and the calls by which other threads reach it. */
#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>

#include "tui/tui.h"
#include "tui/view.h"

enum {
    POLL_MS = 100
};

struct screen {
    pthread_t thread;
    bool has_thread;
    int waker;

    pthread_mutex_t lock; /* guards the members below */
    struct view view;
    struct profile *waiting;
    bool waiting_was_scanned;
    bool hidden;
    bool ending;
    bool had_extras; /* a message or a task was shown, and must be erased when it ends */
};

/* A scan was asked for, so it is shown even while the display is frozen. */
static bool accept_profile(struct screen *screen)
{
    struct view *view = &screen->view;

    if (!screen->waiting || (view->bars.paused && !screen->waiting_was_scanned))
        return false;
    activity_update(view->canvas.activity, screen->waiting);
    screen->waiting = NULL;
    list_arrange(&view->list, view->canvas.activity);
    if (screen->waiting_was_scanned)
        pane_note_scan(&view->pane, &view->canvas);
    return true;
}

static void take_turn(struct screen *screen, bool was_woken)
{
    struct view *view = &screen->view;
    bool resized =
        terminal_measure(view->canvas.terminal, &view->canvas.height, &view->canvas.width);
    bool changed = accept_profile(screen);
    bool repair = resized;

    for (int key; (key = terminal_read_key(view->canvas.terminal)); changed = true) {
        repair |= key == PRESSED_REDRAW;
        view_press(view, key);
    }

    bool has_extras = view->bars.message ||
                      (view->canvas.options.progress && view->canvas.options.progress->task);
    if (changed || repair || was_woken || has_extras || screen->had_extras) {
        terminal_erase(view->canvas.terminal);
        if (view->pane.kind)
            pane_draw(&view->pane, &view->canvas, &view->list);
        else
            list_draw(&view->list, &view->canvas);
        bars_draw(&view->bars, &view->canvas, &view->list, view->pane.kind);
        terminal_show(view->canvas.terminal, repair);
    }
    screen->had_extras = has_extras;
}

static void *run(void *argument)
{
    struct screen *screen = argument;
    struct pollfd sources[] = {{screen->waker, POLLIN, 0}, {-1, POLLIN, 0}};
    eventfd_t ignored;

    pthread_mutex_lock(&screen->lock);
    accept_profile(screen);
    while (!screen->ending) {
        bool is_gone = sources[1].revents & (POLLHUP | POLLERR);
        bool was_away = sources[1].fd < 0;

        screen->view.wishes.quit |= is_gone;
        screen->hidden |= is_gone;
        if (!screen->hidden && terminal_enter(screen->view.canvas.terminal))
            take_turn(screen, eventfd_read(screen->waker, &ignored) == 0 || was_away);
        else
            eventfd_read(screen->waker, &ignored);
        sources[1].fd = screen->hidden ? -1 : terminal_descriptor(screen->view.canvas.terminal);
        pthread_mutex_unlock(&screen->lock);
        poll(sources, ARRAY_LENGTH(sources), POLL_MS);
        pthread_mutex_lock(&screen->lock);
    }
    pthread_mutex_unlock(&screen->lock);
    return NULL;
}

struct screen *screen_create(const struct screen_options *options)
{
    struct terminal *terminal = terminal_open(options->text.colour, options->text.unicode);

    if (!terminal)
        return NULL;

    struct screen *screen = memory_zeroed(1, sizeof(*screen));
    struct view *view = &screen->view;
    pthread_mutex_init(&screen->lock, NULL);
    screen->waker = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    view->canvas.options = *options;
    view->canvas.terminal = terminal;
    view->canvas.activity =
        activity_create(&view->canvas.options.text.folding, options->text.grouping);
    view->list.order.column = column_for_key(options->text.sort);
    view->wishes.refresh_ns = options->refresh_ns;
    return screen;
}

static void unlock_and_wake(struct screen *screen)
{
    pthread_mutex_unlock(&screen->lock);
    eventfd_write(screen->waker, 1);
}

void screen_destroy(struct screen *screen)
{
    if (!screen)
        return;
    pthread_mutex_lock(&screen->lock);
    screen->ending = true;
    unlock_and_wake(screen);
    if (screen->has_thread)
        pthread_join(screen->thread, NULL);
    terminal_close(screen->view.canvas.terminal);
    activity_destroy(screen->view.canvas.activity);
    profile_destroy(screen->waiting);
    vector_free(&screen->view.list.rows);
    free(screen->view.bars.message);
    free(screen->view.pane.scan_report);
    cleanup_descriptor(&screen->waker);
    pthread_mutex_destroy(&screen->lock);
    free(screen);
}

void screen_show(struct screen *screen, struct profile *profile, bool was_scanned)
{
    pthread_mutex_lock(&screen->lock);
    if (screen->waiting && screen->waiting_was_scanned)
        accept_profile(screen);
    profile_destroy(screen->waiting);
    screen->waiting = profile;
    screen->waiting_was_scanned = was_scanned;
    if (!screen->has_thread)
        screen->has_thread = pthread_create(&screen->thread, NULL, run, screen) == 0;
    unlock_and_wake(screen);
}

void screen_say(struct screen *screen, const char *message)
{
    pthread_mutex_lock(&screen->lock);
    bars_say(&screen->view.bars, message);
    unlock_and_wake(screen);
}

struct screen_wishes screen_take_wishes(struct screen *screen)
{
    struct view *view = &screen->view;

    pthread_mutex_lock(&screen->lock);

    struct screen_wishes wishes = view->wishes;
    wishes.is_reading = view->bars.paused || view->pane.kind || view->list.is_typing;
    view->wishes = (struct screen_wishes){.refresh_ns = wishes.refresh_ns};
    pthread_mutex_unlock(&screen->lock);
    return wishes;
}

void screen_hide(struct screen *screen, bool hidden)
{
    pthread_mutex_lock(&screen->lock);
    screen->hidden = hidden;
    if (hidden)
        terminal_leave(screen->view.canvas.terminal);
    unlock_and_wake(screen);
}
