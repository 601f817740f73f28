/* Starts a command in two steps, so that it runs only once the tracer is ready for it. */
#pragma once

#include <signal.h>
#include <stdint.h>
#include <sys/resource.h>

#include "base/error.h"
#include "base/user.h"

/* What memtrace has changed in itself, and the command must get as it was. */
struct inheritance {
    sigset_t signal_mask;
    struct sigaction child_action;
    struct rlimit open_files;
};

struct launch_request {
    const char *path;
    char *const *arguments;
    const struct user *user; /* NULL: memtrace's own */
    const struct inheritance *inheritance;
    int streams[3];               /* in place of stdin, stdout and stderr, or -1 */
    const string_list *variables; /* to add to its environment */
    bool is_confined; /* see control/confinement.h; it gets no other environment than that */
};

struct launch {
    uint32_t pid;
    const char *path;
    int channel;
    /* Set by whichever thread waits for the command, and read by any. */
    _Atomic bool stopped; /* by job control */
    _Atomic bool reaped;
    _Atomic int wait_status;
};

/* Forks a child that waits. Call it before any thread is started. */
bool launch_prepare(struct launch *launch, const struct launch_request *request,
                    struct error *error);
/* Lets the child exec. It does so too if memtrace dies first. */
void launch_release(struct launch *launch);
/* Kills and reaps a command that has not run any code of its own. */
void launch_cancel(struct launch *launch);

/* Fails if the child has ended because it could not exec the command. */
bool launch_check_exec(const struct launch *launch, struct error *error);
/* Notes whether the command has stopped or ended. Only for a command that is not ptraced. */
void launch_poll(struct launch *launch);
void launch_note_end(struct launch *launch, const siginfo_t *end);
int launch_wait_status(const siginfo_t *end);
