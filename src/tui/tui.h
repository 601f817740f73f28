/*
 * tui/ is the screen of `memtrace top`. A thread of its own reads keys and draws, so it answers
 * while the caller is busy making the next profile.
 *
 * screen.c runs that thread, and view.c decides what each key does. The list, the panes that cover
 * it and the two bars each keep their own state, and draw on a canvas.
 */
#pragma once

#include "base/progress.h"
#include "report/report.h"

struct screen;

struct screen_options {
    struct text_options text;
    uint64_t refresh_ns;
    int command_output; /* a file that a launched command writes to, or -1 */
    bool launched;
    const struct progress *progress;
};

enum {
    SCREEN_FASTEST_MS = 250
};

/* What the user has asked for. */
struct screen_wishes {
    bool scan;
    bool dump;
    bool quit;
    bool is_reading; /* so the screen should stay when the target ends */
    uint64_t refresh_ns;
};

/* NULL without a suitable terminal. Call it before any thread starts. */
struct screen *screen_create(const struct screen_options *options);
/* Gives the terminal back. */
void screen_destroy(struct screen *screen);

/* Takes the profile over. The first one makes the screen appear. */
void screen_show(struct screen *screen, struct profile *profile, bool was_scanned);
void screen_say(struct screen *screen, const char *message);
struct screen_wishes screen_take_wishes(struct screen *screen);
/* Around a suspension. */
void screen_hide(struct screen *screen, bool hidden);
