/* Checks that a run's target can be traced, and finds the name and the pid that stand for it. */
#pragma once

#include "run/run_options.h"

struct run_target {
    bool lacks_bpf; /* this machine or this user does, so gates must do */
    char *comm;
    /* The first of several, or memtrace's own for a selection. A command's is set at its launch. */
    uint32_t pid;
    char *command_path; /* NULL unless the target is a command */
    struct user *user;  /* who runs the command, if the options name one */
};

/* `target` starts zeroed, and must be freed even if this fails. */
bool run_target_check(struct run_target *target, const struct run_options *options,
                      struct error *error);
void run_target_free(struct run_target *target);

/* The words that follow "tracing", once that many processes have their probes. */
char *run_target_describe(const struct run_target *target, const struct run_options *options,
                          size_t processes);
