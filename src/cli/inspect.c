/* memtrace inspect -p PID | --core FILE */
#include <unistd.h>

#include "cli/option_values.h"
#include "cli/view_options.h"
#include "run/descriptor_limit.h"
#include "run/dump_files.h"
#include "run/memory_limit.h"
#include "run/progress_line.h"
#include "run/signals.h"
#include "run/terminal.h"
#include "trace/inspector.h"

enum option_key {
    KEY_CORE = FIRST_COMMAND_KEY,
    KEY_SCAN,
    KEY_MAX_PAUSE,
    KEY_MAX_MEMORY,
    KEY_TOP,
};

static const struct argp_option option_table[] = {
    {"pid", 'p', "PID", 0, "Inspect this running process", 0},
    {"core", KEY_CORE, "FILE", 0, "Inspect this core file, and scan it", 0},
    {"scan", KEY_SCAN, NULL, 0, "Pause the process to find lost blocks, and what holds the others",
     0},
    {"max-pause", KEY_MAX_PAUSE, "TIME", 0,
     "Give up the scan, and resume the process, after this long", 0},
    {"max-memory", KEY_MAX_MEMORY, "SIZE", 0,
     "Use no more memory than this (default: half of what is free)", 0},
    {"top", KEY_TOP, "N", 0, "List N entries in each section", 0},
    {"output", 'o', "DUMP", 0,
     "Also write a dump; - is stdout, in place of the report, and .gz compresses", 0},
    {0},
};

struct inspect {
    struct inspector_options options;
    pid_list pids;
    const char *output_path;
    struct memory_limit memory;
    struct text_options text;

    struct user *invoker;
    struct signals signals;
    struct progress_line line;
    struct dump_files dumps;
    struct profile *profile;
};

static bool handle(void *context, int key, char *value,
                   struct argp_state *state __attribute__((unused)), struct error *error)
{
    struct inspect *inspect = context;

    switch (key) {
    case 'p':
        return cli_parse_pids(value, &inspect->pids, error);
    case KEY_CORE:
        inspect->options.core_path = value;
        return true;
    case KEY_SCAN:
        inspect->options.scans = true;
        return true;
    case KEY_MAX_PAUSE:
        return option_period("--max-pause", value, 1, &inspect->options.max_pause_ns, error);
    case KEY_MAX_MEMORY:
        return option_max_memory(value, &inspect->memory.bytes, error);
    case KEY_TOP:
        return option_top(value, &inspect->text.top, error);
    case 'o':
        inspect->output_path = value;
        return true;
    default:
        return error_set(error,
                         "cannot understand '%s'; write `memtrace inspect -p PID` or `memtrace "
                         "inspect --core FILE`",
                         value);
    }
}

static bool parse(struct inspect *inspect, int argc, char **argv, struct error *error)
{
    struct cli_parser parser = {
        "memtrace inspect",
        "-p PID [--scan]\n--core FILE",
        "Say where a process's resident memory is now. This places no probe, and without --scan it "
        "does not pause the process.",
        {option_table},
        handle,
        inspect};

    terminal_fit(&inspect->text, STDOUT_FILENO);
    if (!cli_parse(&parser, argc, argv, error))
        return false;
    if (!inspect->pids.count && !inspect->options.core_path)
        return error_set(error, "nothing to inspect; write `memtrace inspect -p PID` or `memtrace "
                                "inspect --core FILE`");
    if (inspect->pids.count + (inspect->options.core_path != NULL) > 1)
        return error_set(error, "inspect takes one process or one core; run it once for each");
    inspect->options.pid = inspect->pids.count ? inspect->pids.items[0] : 0;
    return true;
}

static void say(const char *text)
{
    cli_say("%s", text);
}

/* Only a pause needs a signal to wait until the process has been resumed. */
static bool take_profile(struct inspect *inspect, struct error *error)
{
    enum {
        UNUSED_RING_SIZE = 1 << 20
    };
    struct inspector_options *options = &inspect->options;

    inspect->invoker = user_behind_sudo();
    descriptor_limit_raise();
    if (!memory_limit_begin(&inspect->memory, UNUSED_RING_SIZE, 1, error) ||
        (inspect->output_path && !dump_files_open(&inspect->dumps, inspect->output_path, "inspect",
                                                  options->pid, inspect->invoker, error)))
        return false;
    if (options->scans && options->pid) {
        if (!signals_open(&inspect->signals, NULL, NULL, &(struct inheritance){0}, error))
            return false;
        options->interruptions = signals_interruptions(&inspect->signals);
    }
    options->progress = &inspect->line.progress;
    options->on_notice = say;
    progress_line_start(&inspect->line);
    inspect->profile = inspector_run(options, error);
    progress_line_stop(&inspect->line);
    return inspect->profile != NULL;
}

static bool publish(struct inspect *inspect, struct error *error)
{
    if (!inspect->output_path || strcmp(inspect->output_path, "-") != 0) {
        text_report_write(stdout, inspect->profile, &inspect->text);
        if (fflush(stdout) != 0)
            return error_set(error, "cannot write the report to stdout; check where that leads");
    }
    if (!inspect->output_path)
        return true;
    if (!dump_files_write(&inspect->dumps, inspect->profile, error))
        return false;
    if (!output_is_stream(inspect->dumps.output))
        cli_say("wrote %s", output_path(inspect->dumps.output));
    return true;
}

int inspect_command(int argc, char **argv)
{
    struct inspect inspect = {.signals.descriptor = -1};
    struct error error;
    bool has_worked = parse(&inspect, argc, argv, &error) && take_profile(&inspect, &error) &&
                      publish(&inspect, &error);

    profile_destroy(inspect.profile);
    dump_files_close(&inspect.dumps);
    signals_close(&inspect.signals);
    user_destroy(inspect.invoker);
    vector_free(&inspect.pids);
    return has_worked ? STATUS_OK : cli_fail(&error);
}
