#include "run/live_view.h"

#include <sys/param.h>
#include <unistd.h>

#include "base/clock.h"
#include "report/activity_table.h"
#include "run/terminal.h"

/* stdout belongs to a launched command, or to the dump. */
static FILE *stream_for_summaries(const struct live_view_options *options)
{
    bool is_taken = options->has_command || options->dumps_to_stdout;

    return options->is_top && !is_taken ? stdout : stderr;
}

static bool open_screen(struct live_view *view, const struct live_view_options *options,
                        const struct user *owner, struct error *error)
{
    struct text_options fitted = *options->text;

    terminal_fit(&fitted, STDOUT_FILENO);
    if (options->has_command && isatty(STDOUT_FILENO) &&
        !command_output_open(&view->output, owner, view->say, error))
        return false;
    view->screen = screen_create(&(struct screen_options){
        fitted, view->interval_ns, view->output.path ? view->output.file : -1, options->has_command,
        &view->line.progress});
    if (!view->screen) {
        command_output_close(&view->output, false);
        view->output = (struct command_output){0};
    }
    return true;
}

bool live_view_open(struct live_view *view, const struct live_view_options *options,
                    const struct user *owner, say_function *say, struct error *error)
{
    view->say = say;
    view->interval_ns = options->interval_ns ?: options->is_top ? options->refresh_ns : 0;
    if (options->is_top && !options->interval_ns && !open_screen(view, options, owner, error))
        return false;
    if (view->screen || !view->interval_ns)
        return true;
    view->summaries = stream_for_summaries(options);
    view->text = *options->text;
    terminal_fit(&view->text, fileno(view->summaries));
    view->activity = activity_create(&view->text.folding, view->text.grouping);
    return true;
}

void live_view_close(struct live_view *view)
{
    screen_destroy(view->screen);
    activity_destroy(view->activity);
    view->screen = NULL;
    view->activity = NULL;
    view->line.muted = false;
    command_output_replay(&view->output);
}

struct screen_wishes live_view_wishes(struct live_view *view)
{
    if (!view->screen)
        return (struct screen_wishes){.quit = view->summaries == stdout && ferror(stdout)};

    struct screen_wishes wishes = screen_take_wishes(view->screen);
    view->interval_ns = wishes.refresh_ns;
    return wishes;
}

/* The screen comes up at once, and a summary after its first interval. */
bool live_view_is_due(const struct live_view *view, uint64_t ready_ns)
{
    uint64_t now = clock_now_ns();

    return view->interval_ns && ready_ns && now >= view->earliest_ns &&
           ((view->screen && !view->shown_ns) ||
            now - (view->shown_ns ?: ready_ns) >= view->interval_ns);
}

static void print_summary(struct live_view *view, struct profile *profile)
{
    struct text_buffer buffer;

    activity_update(view->activity, profile);
    activity_write_summary(text_buffer_open(&buffer), view->activity, &view->text);

    AUTO_FREE char *text = text_buffer_close(&buffer);
    fputs(text, view->summaries);
    fflush(view->summaries);
}

void live_view_show(struct live_view *view, struct profile *profile, bool was_scanned,
                    uint64_t asked_ns)
{
    bool is_on_time = view->shown_ns && asked_ns - view->shown_ns >= view->interval_ns &&
                      asked_ns - view->shown_ns < 2 * view->interval_ns;

    view->line.muted = view->screen != NULL;
    if (view->screen)
        screen_show(view->screen, profile, was_scanned);
    else
        print_summary(view, profile);

    /* With very many sites, refreshing slows down and leaves the tracing thread its time. */
    uint64_t now = clock_now_ns();
    view->earliest_ns = now + MIN(now - asked_ns, SECOND_NS);
    view->shown_ns = is_on_time ? view->shown_ns + view->interval_ns : asked_ns;
}

void live_view_say(struct live_view *view, const char *message)
{
    if (view->screen && view->shown_ns)
        screen_say(view->screen, message);
    else
        view->say("%s", message);
}

void live_view_log(struct live_view *view, const char *line)
{
    if (view->screen && view->shown_ns && isatty(STDERR_FILENO))
        screen_say(view->screen, line);
    else
        fputs(line, stderr);
}
