/* A launched command, before tracing starts and after it has finished. */
#pragma once

#include "run/command_output.h"
#include "run/signals.h"

/*
 * Forks the command, which then waits for the tracer. The caller fills in all of the request but
 * its streams and variables. A gate that cannot be preloaded is no failure, and is only said.
 */
bool command_prepare(struct launch *launch, struct launch_request request, bool with_gate,
                     const struct command_output *output, say_function *say, struct error *error);

struct command_wait {
    struct launch *launch;
    const char *comm;
    struct signals *signals;
    struct command_output *output;
    const struct tracer *tracer;
    const struct match_stop *match_stop; /* NULL unless a watch has stopped a process */
    struct received_signal end;          /* what has asked memtrace to end, if anything has */
    say_function *say;
};

/*
 * Waits until the command has ended, and returns 0. Each signal that asks memtrace to end is passed
 * on to the command once. If one comes a second time, this gives up and returns it.
 */
int command_await(const struct command_wait *wait);

/* Puts the command's end into a profile that has it as still running. Returns whether it did. */
bool command_record_end(const struct launch *launch, struct profile *profile);
