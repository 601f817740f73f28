/*
 * cli/ is the command line. It parses the arguments, has a file for each subcommand, prints the
 * errors that other folders return, and chooses the exit status.
 *
 * This header has what the subcommands share.
 */
#pragma once

#include <argp.h>

#include "base/error.h"
#include "trace/tracer.h"

enum exit_status {
    STATUS_OK = 0,
    STATUS_CONDITION_HOLDS = 23,
    STATUS_UNDECIDED = 24,
    STATUS_FAILED = 125,
    STATUS_COMMAND_UNUSABLE = 126,
    STATUS_COMMAND_MISSING = 127,
    STATUS_SIGNAL_BASE = 128,
};

int trace_command(int argc, char **argv);
int top_command(int argc, char **argv);
int report_command(int argc, char **argv);
int diff_command(int argc, char **argv);
int inspect_command(int argc, char **argv);
int doctor_command(int argc, char **argv);
int daemon_command(int argc, char **argv);
int try_libc_command(int argc, char **argv);

/* One line on stderr, after "memtrace: ". */
void cli_say(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Prints the error and returns its exit status. */
int cli_fail(const struct error *error);

/*
 * Parses the arguments, and exits for --help and --version. `handle` gets each option and each
 * other argument, and describes what it refuses.
 */
struct cli_parser {
    const char *name;
    const char *usage;
    const char *description;
    const struct argp_option *tables[5];
    bool (*handle)(void *context, int key, char *value, struct argp_state *state,
                   struct error *error);
    void *context;
};

bool cli_parse(const struct cli_parser *parser, int argc, char **argv, struct error *error);

/* Adds PID[,PID...] to the list, each once. */
bool cli_parse_pids(const char *text, pid_list *pids, struct error *error);
