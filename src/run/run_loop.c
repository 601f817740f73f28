#include "run/run_loop.h"

#include "analysis/programs.h"
#include "base/clock.h"

struct profile *run_loop_take_profile(const struct run_loop *loop, bool with_scan)
{
    struct profile *profile = tracer_profile(loop->tracer, with_scan);

    if (loop->options->command)
        profile->folder = interner_string(&profile->strings, loop->options->folder);
    programs_apply(loop->options->programs, profile);
    suppressions_apply(loop->options->suppressions, profile);
    return profile;
}

static bool is_time_up(const struct run_loop *loop, uint64_t margin_ns)
{
    uint64_t ready_ns = tracer_ready_ns(loop->tracer);

    return loop->options->duration_ns && ready_ns &&
           clock_now_ns() + margin_ns - ready_ns >= loop->options->duration_ns;
}

static void write_numbered_dump(struct run_loop *loop)
{
    struct profile *profile = run_loop_take_profile(loop, loop->options->scan == CHOICE_YES);
    struct error error;
    AUTO_FREE char *path = dump_files_write_numbered(loop->dumps, profile, &error);
    AUTO_FREE char *news = path ? string_format("wrote %s", path) : NULL;

    live_view_say(loop->view, news ?: error.message);
    profile_destroy(profile);
}

static void refresh_view(struct run_loop *loop, bool with_scan)
{
    uint64_t asked_ns = clock_now_ns();

    live_view_show(loop->view, run_loop_take_profile(loop, with_scan), with_scan, asked_ns);
}

/* Serves signals and keys for a short while. Returns whether the user is reading the screen. */
static bool take_turn(struct run_loop *loop, int awaited, bool *has_come)
{
    bool is_idle =
        !loop->view->interval_ns && tracer_ready_ns(loop->tracer) && !is_time_up(loop, SECOND_NS);
    int signal = signals_wait(loop->signals, awaited, is_idle, has_come);
    struct screen_wishes wishes = live_view_wishes(loop->view);

    if (signal == SIGUSR1 || wishes.dump)
        write_numbered_dump(loop);
    if (wishes.scan && loop->options->sample_interval)
        live_view_say(loop->view, "a scan must know every block, so it cannot go with --sample");
    else if (wishes.scan)
        refresh_view(loop, true);
    if (wishes.quit || (signal && signal != SIGUSR1)) {
        loop->end.number = wishes.quit ? SIGINT : signal;
        loop->end.time_ns = clock_now_ns();
    }
    return wishes.is_reading;
}

void run_loop_until_end(struct run_loop *loop)
{
    while (!loop->targets_ended && !loop->end.number && !is_time_up(loop, 0)) {
        if (live_view_is_due(loop->view, tracer_ready_ns(loop->tracer)))
            refresh_view(loop, false);
        take_turn(loop, tracer_descriptor(loop->tracer), &loop->targets_ended);
    }
}

void run_loop_wait_for_reader(struct run_loop *loop)
{
    bool unused;

    if (!loop->targets_ended || loop->end.number || !live_view_wishes(loop->view).is_reading)
        return;
    refresh_view(loop, false);
    live_view_say(loop->view, "tracing has ended; going back to the list prints the report");
    while (take_turn(loop, -1, &unused) && !loop->end.number)
        continue;
}
