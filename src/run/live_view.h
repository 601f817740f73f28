/* What a run shows while it goes on: the screen of `top`, plain summaries, or nothing. */
#pragma once

#include "analysis/activity.h"
#include "run/command_output.h"
#include "run/progress_line.h"
#include "tui/tui.h"

struct live_view_options {
    bool is_top;
    uint64_t interval_ns; /* between plain summaries; if it is 0, `top` tries the screen */
    uint64_t refresh_ns;  /* of `top`, without such an interval */
    bool has_command;
    bool dumps_to_stdout;
    const struct text_options *text;
};

struct live_view {
    say_function *say;         /* for messages while the screen is not up */
    struct screen *screen;     /* NULL unless `top` has a terminal */
    struct activity *activity; /* for plain summaries */
    FILE *summaries;
    struct text_options text;
    struct command_output output;
    struct progress_line line;
    uint64_t interval_ns;      /* 0 if there is nothing to show */
    _Atomic uint64_t shown_ns; /* when the last refresh was due, or 0 before the first */
    uint64_t earliest_ns;      /* for the next one */
};

/* `view` starts zeroed. Call this before any thread starts. */
bool live_view_open(struct live_view *view, const struct live_view_options *options,
                    const struct user *owner, say_function *say, struct error *error);
/* Gives the terminal back. */
void live_view_close(struct live_view *view);

struct screen_wishes live_view_wishes(struct live_view *view);
bool live_view_is_due(const struct live_view *view, uint64_t ready_ns);
/* Takes the profile over. `asked_ns` is when work on it began. */
void live_view_show(struct live_view *view, struct profile *profile, bool was_scanned,
                    uint64_t asked_ns);
/* Any thread may call this until the view is closed. */
void live_view_say(struct live_view *view, const char *message);

/* A line for stderr. If that is the screen's terminal, it is only shown there. */
void live_view_log(struct live_view *view, const char *line);
