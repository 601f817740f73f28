/*
 * run/ is one traced run, from start to report. It checks the target and the outputs, launches the
 * command, and serves signals, keys and clients on the main thread while trace/ records on another.
 * Then it writes the files, and waits for the command.
 *
 * run.c owns the parts of a run and takes them through the steps below. The parts do not know of
 * it, so the daemon and `top --connect` use some of them by themselves.
 */
#pragma once

#include "run/listening.h"
#include "run/run_options.h"
#include "run/say.h"

struct run;

/* The options and the listening must outlast the run. */
struct run *run_create(const struct run_options *options, struct listening *listening,
                       say_function *say);
void run_destroy(struct run *run);

/*
 * Starts tracing, and finishes when the targets have ended, the time is up or the user asks. If it
 * succeeds, the caller goes on with the functions below, in their order.
 */
bool run_trace(struct run *run, struct error *error);

/* Takes the final profile and gives the terminal back, also if the dump cannot be written. */
bool run_write_dump(struct run *run, struct error *error);
const struct profile *run_profile(const struct run *run);
/* NULL if the dump goes to a stream. */
const char *run_dump_path(const struct run *run);

/* Does nothing unless the options ask for one. */
bool run_write_heap_snapshot(struct run *run, struct error *error);

/* Says what the watches have to complain of, and which process a match has stopped. */
void run_conclude_watches(struct run *run);

/* How the wait for a launched command has ended. */
struct run_command_end {
    int repeated_signal; /* if not 0, memtrace got this signal twice and gave up waiting */
    int wait_status;     /* otherwise, as from waitpid */
};

/* The last two are only for a run that has launched a command. */
struct run_command_end run_await_command(struct run *run);
/* If the dump's file has the command as still running, writes it again with the command's end. */
bool run_amend_dump(struct run *run, struct error *error);
