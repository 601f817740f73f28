/* Runs the command of --on-match run:. */
#pragma once

#include "base/user.h"

enum {
    HOOK_PATIENCE_SECONDS = 10
};

struct hook {
    const char *command;
    const struct user *user; /* NULL: memtrace's own */
    bool is_muted;           /* else its output goes to stderr */
};

/* Gives `line` to the command on stdin, and waits for it. One that takes too long is killed. */
bool hook_run(const struct hook *hook, const char *line, struct error *error);
