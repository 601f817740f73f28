#include "cli/trace_options.h"

#include <ctype.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/units.h"
#include "cli/listening_options.h"
#include "cli/name_options.h"
#include "cli/option_values.h"
#include "proc/cgroup.h"
#include "report/formats.h"
#include "run/terminal.h"
#include "tui/tui.h"

enum {
    SHORTEST_INTERVAL_MS = 100,
};

enum option_key {
    KEY_FOLLOW = FIRST_COMMAND_KEY,
    KEY_NO_FOLLOW,
    KEY_NO_WAIT,
    KEY_SCAN,
    KEY_NO_SCAN,
    KEY_MAX_PAUSE,
    KEY_SAMPLE,
    KEY_VIA,
    KEY_MAX_OVERHEAD,
    KEY_REFRESH,
    KEY_HEAP_SNAPSHOT,
    KEY_RING_SIZE,
    KEY_MAX_MEMORY,
    KEY_USER,
    KEY_ALLOCATOR,
    KEY_WATCH,
    KEY_ON_MATCH,
    KEY_ALL,
    KEY_COMM,
    KEY_CGROUP,
    KEY_CONNECT,
};

static const struct argp_option option_table[] = {
    {NULL, 0, NULL, 0, "What to trace:", 1},
    {"pid", 'p', "PID[,PID...]", 0, "Attach to running processes", 0},
    {"comm", KEY_COMM, "NAME", 0, "Trace the processes of this name, now and later", 0},
    {"cgroup", KEY_CGROUP, "PATH", 0,
     "Trace the processes in this cgroup and below it, now and later", 0},
    {"all", KEY_ALL, NULL, 0, "Trace every process, now and later", 0},
    {"duration", 'd', "TIME", 0, "Stop tracing after TIME: 30s, 5m, 1h", 0},
    {"follow", KEY_FOLLOW, NULL, 0,
     "Trace new child processes too (for a command and -p, the default from Linux 6.10)", 0},
    {"no-follow", KEY_NO_FOLLOW, NULL, 0, "Do not trace child processes, old or new", 0},
    {"no-wait", KEY_NO_WAIT, NULL, 0, "End when the command ends, although its children run on", 0},
    {"scan", KEY_SCAN, NULL, 0,
     "Pause the target at the end to find lost blocks (the default for a command)", 0},
    {"no-scan", KEY_NO_SCAN, NULL, 0, "Do not scan; with --no-follow, a debugger can then attach",
     0},
    {"max-pause", KEY_MAX_PAUSE, "TIME", 0,
     "Give up a scan, and resume the target, after this long", 0},
    {"sample", KEY_SAMPLE, "SIZE", OPTION_ARG_OPTIONAL,
     "Sample one block in about this many bytes (default 512K), which costs far less", 0},
    {"via", KEY_VIA, "WAY", 0,
     "auto (default), uprobes to put nothing into the target, or gate to use that from the start "
     "or fail",
     0},
    {"max-overhead", KEY_MAX_OVERHEAD, "PERCENT", 0,
     "Sample less often, or else stop probing, where the probes cost more than this share of one "
     "core (default 10 with --comm, --cgroup and --all)",
     0},
    {"user", KEY_USER, "NAME", 0, "Run the command as this user (default: whoever ran sudo)", 0},
    {"allocator", KEY_ALLOCATOR, "FUNCTIONS", 0,
     "Also trace this allocator: malloc=NAME,free=NAME[,realloc=NAME,calloc=NAME], or a prefix "
     "such as my_ for my_malloc and its kin",
     0},
    {"ring-size", KEY_RING_SIZE, "SIZE", 0, "Size of the event ring (default 32M)", 0},
    {"max-memory", KEY_MAX_MEMORY, "SIZE", 0,
     "Stop recording before memtrace itself uses more than this (default: half of what is free)",
     0},
    {NULL, 0, NULL, 0, "Output:", 2},
    {"output", 'o', "FILE", 0,
     "Write the dump here (default memtrace.COMM.PID.json); - is stdout, and .gz compresses", 0},
    {"interval", 'i', "TIME", 0, "Also print a plain summary this often", 0},
    {"heap-snapshot", KEY_HEAP_SNAPSHOT, "FILE", 0,
     "Write the scanned blocks for Chrome's DevTools", 0},
    {"watch", KEY_WATCH, "EXPR", 0,
     "Act on an event: alloc, close, adapt, leak or finding, then conditions such as size>50M, "
     "id=412 or origin=layers*",
     0},
    {"on-match", KEY_ON_MATCH, "ACTION", 0,
     "log a JSON line (default), run:COMMAND with it on stdin, or stop for gdb", 0},
    {0},
};

static const struct argp_option top_option_table[] = {
    {NULL, 0, NULL, 0, "The screen:", 3},
    {"refresh", KEY_REFRESH, "TIME", 0, "Refresh this often (default 1s, down to 250ms)", 0},
    {"connect", KEY_CONNECT, "ADDR", 0, "Watch a memtrace that listens there; this needs no root",
     0},
    {0},
};

static const char usage[] = "-- COMMAND [ARG...]\n"
                            "-p PID[,PID...]\n"
                            "--comm NAME | --cgroup PATH | --all";

static const char description[] =
    "Trace a program's allocations, and report its leaks, its peak and its bad frees."
    "\vThe report goes to stderr when the target ends, or on Ctrl-C. SIGUSR1 writes a numbered "
    "dump and goes on. The exit status is the command's own, or 125 if memtrace fails.\n\n"
    "Other commands, each with its own --help:\n"
    "  memtrace top [TARGET]    the same, with a live view\n"
    "  memtrace inspect -p PID  where its resident memory is now\n"
    "  memtrace daemon          watch the machine, and trace what grows\n"
    "  memtrace report DUMP     as text, JSON, HTML, SARIF, JUnit, pprof and more\n"
    "  memtrace diff OLD NEW    what grew and what shrank\n"
    "  memtrace doctor          what works here, what does not, and the fix";

static const char top_description[] =
    "Watch a program's allocations live. The key h lists the others."
    "\vWithout a target it watches all processes. Without a terminal, or with -i, it prints plain "
    "summaries. At the end it writes the dump and prints the report.";

static bool take_command(struct trace_options *options, struct argp_state *state,
                         struct error *error)
{
    options->run.command = &state->argv[state->next - 1];
    if (strcmp(options->run.command[-1], "--sample") == 0 &&
        isdigit((unsigned char)*options->run.command[0]))
        return error_set(error, "the size goes after an equals sign; write --sample=%s",
                         options->run.command[0]);
    if (strcmp(options->run.command[-1], "--") != 0)
        return error_set(error,
                         "'%s' is not a memtrace command; to trace it, write `memtrace -- %s`",
                         options->run.command[0], options->run.command[0]);
    state->next = state->argc;
    return true;
}

static bool take_target(struct trace_options *options, int key, char *value, struct error *error)
{
    switch (key) {
    case KEY_ALL:
        options->all = true;
        return true;
    case KEY_COMM:
        string_list_add_once(&options->run.selection.comms, value);
        return (*value && *value != '/') ||
               error_set(error, "--comm '%s' is no process's name; give one as `ps -e` shows it",
                         value);
    case KEY_CGROUP:
        if (options->run.selection.cgroup)
            return error_set(error, "--cgroup was given twice; give one that holds both");
        options->run.selection.cgroup = cgroup_find(value, error);
        return options->run.selection.cgroup != NULL;
    case KEY_CONNECT:
        options->connects = true;
        return listening_options_set_address(&options->listening, value, error);
    default:
        return cli_parse_pids(value, &options->run.pids, error);
    }
}

static bool take_limit(struct trace_options *options, int key, char *value, struct error *error)
{
    switch (key) {
    case 'd':
        if (!parse_duration(value, &options->run.duration_ns, error))
            return error_prefix(error, "--duration: ");
        return options->run.duration_ns ||
               error_set(error, "--duration is zero; give a time such as 30s, or leave it out");
    case KEY_SAMPLE:
        return option_sample_interval(value, &options->run.sample_interval, error);
    case KEY_VIA:
        return option_via(value, &options->run.via, error);
    case KEY_MAX_OVERHEAD:
        return option_percent(value, &options->run.max_overhead, error);
    case KEY_MAX_PAUSE:
        return option_period("--max-pause", value, 1, &options->run.max_pause_ns, error);
    case KEY_MAX_MEMORY:
        return option_max_memory(value, &options->run.memory.bytes, error);
    default:
        return option_ring_size(value, &options->run.memory.ring_size, error);
    }
}

static bool handle(void *context, int key, char *value, struct argp_state *state,
                   struct error *error)
{
    struct trace_options *options = context;

    if (view_options_has(key))
        return view_options_handle(&options->view, key, value, error);
    if (key != 'd' && key != 'i' && key != KEY_REFRESH && key != KEY_CONNECT &&
        key != KEY_TOKEN_FILE)
        options->asks_to_trace = true;
    if (listening_options_has(key))
        return listening_options_handle(&options->listening, key, value, error);
    switch (key) {
    case KEY_ALL:
    case KEY_COMM:
    case KEY_CGROUP:
    case KEY_CONNECT:
    case 'p':
        return take_target(options, key, value, error);
    case 'o':
        options->run.output_path = value;
        return true;
    case 'i':
        return option_period("--interval", value, SHORTEST_INTERVAL_MS, &options->run.interval_ns,
                             error);
    case 'd':
    case KEY_SAMPLE:
    case KEY_VIA:
    case KEY_MAX_OVERHEAD:
    case KEY_MAX_PAUSE:
    case KEY_MAX_MEMORY:
    case KEY_RING_SIZE:
        return take_limit(options, key, value, error);
    case KEY_REFRESH:
        return option_period("--refresh", value, SCREEN_FASTEST_MS, &options->run.refresh_ns,
                             error);
    case KEY_FOLLOW:
    case KEY_NO_FOLLOW:
        options->run.follow = key == KEY_FOLLOW ? CHOICE_YES : CHOICE_NO;
        return true;
    case KEY_NO_WAIT:
        options->run.ends_with_command = true;
        return true;
    case KEY_SCAN:
    case KEY_NO_SCAN:
        options->run.scan = key == KEY_SCAN ? CHOICE_YES : CHOICE_NO;
        return true;
    case KEY_HEAP_SNAPSHOT:
        options->run.heap_snapshot_path = value;
        return true;
    case KEY_ALLOCATOR:
        return custom_allocator_parse(&options->run.allocator, value, error) ||
               error_prefix(error, "--allocator: ");
    case KEY_DEBUG_DIR:
    case KEY_DEBUGINFOD:
        name_options_handle(&options->run.names, key, value);
        return true;
    case KEY_WATCH:
        return watches_add(&options->run.watches, value, error);
    case KEY_ON_MATCH:
        if (options->on_match && strcmp(options->on_match, value) != 0)
            return error_set(error,
                             "--on-match was given twice, and holds for every watch; choose one");
        options->on_match = value;
        return watches_set_action(&options->run.watches, value, error);
    case KEY_USER:
        options->run.user_name = value;
        return true;
    default:
        return take_command(options, state, error);
    }
}

static bool check_target(struct trace_options *options, const char *name, struct error *error)
{
    bool is_narrowed = options->run.selection.comms.count || options->run.selection.cgroup;
    int targets =
        (options->run.command != NULL) + (options->run.pids.count > 0) + options->all + is_narrowed;

    if (options->connects)
        return !options->asks_to_trace ||
               error_set(error, "--connect only watches; give the target and the options of "
                                "tracing to the memtrace that listens");
    if (!targets && !options->run.is_top)
        return error_set(error, "nothing to trace; write `%s -- COMMAND` or `%s -p PID`", name,
                         name);
    if (options->run.command && options->run.pids.count)
        return error_set(error, "both -p and a command were given; choose one");
    if (targets > 1)
        return error_set(
            error,
            "there is more than one target; choose a command, -p, --all, or --comm and --cgroup");
    options->run.selects = !options->run.command && !options->run.pids.count;
    if (options->run.selects && options->run.watches.action == ACTION_STOP)
        return error_set(error, "--on-match stop could stop any process; name one with -p");
    if (options->run.selects && !options->run.max_overhead)
        options->run.max_overhead = DEFAULT_OVERHEAD_PERCENT;
    if (options->run.selects && options->run.follow == CHOICE_DEFAULT)
        options->run.follow = CHOICE_NO;
    return true;
}

/* Refuses options that do not go together, and settles whether those that do imply a scan. */
static bool check_combinations(struct run_options *options, const char *on_match,
                               struct error *error)
{
    if (options->user_name && !options->command)
        return error_set(error, "--user applies to a launched command; leave it out");
    if (options->ends_with_command && !options->command)
        return error_set(error, "--no-wait applies to a launched command; leave it out");
    if (on_match && !options->watches.list.count)
        return error_set(error, "--on-match has nothing to match; add a --watch");
    if (options->sample_interval && watches_use_field(&options->watches, FIELD_ID))
        return error_set(
            error,
            "samples are numbered by chance, so a watch cannot name an id; leave out --sample");
    if (options->sample_interval && (options->heap_snapshot_path || options->scan == CHOICE_YES))
        return error_set(error, "a scan must know every block; leave out --sample, or %s",
                         options->heap_snapshot_path ? "--heap-snapshot" : "--scan");
    if (options->sample_interval)
        options->scan = CHOICE_NO;
    if (options->heap_snapshot_path && options->scan == CHOICE_NO)
        return error_set(error, "--heap-snapshot needs a scan; leave out --no-scan");
    if (options->heap_snapshot_path)
        options->scan = CHOICE_YES;
    return true;
}

static void warn_of_output(const char *path)
{
    const struct format *format = path ? format_for_path(path) : NULL;

    if (format && format != format_named("text") && format != format_named("json"))
        cli_say("-o names the dump, so %s will be JSON; for %s, add a step with `memtrace report "
                "DUMP -o FILE`",
                path, format->name);
}

bool trace_options_parse(struct trace_options *options, bool is_top, int argc, char **argv,
                         struct error *error)
{
    struct cli_parser parser = {is_top ? "memtrace top" : "memtrace",
                                usage,
                                is_top ? top_description : description,
                                {option_table, name_option_table, view_option_table,
                                 listening_option_table, is_top ? top_option_table : NULL},
                                handle,
                                options};

    *options = (struct trace_options){.run = {.is_top = is_top,
                                              .refresh_ns = SECOND_NS,
                                              .programs = &options->view.programs,
                                              .folder = getcwd(NULL, 0),
                                              .text = &options->view.text,
                                              .suppressions = &options->view.suppressions}};
    terminal_fit(&options->view.text, STDERR_FILENO);
    if (!cli_parse(&parser, argc, argv, error) || !check_target(options, parser.name, error) ||
        !listening_options_read_token(&options->listening, error))
        return false;
    warn_of_output(options->run.output_path);
    return check_combinations(&options->run, options->on_match, error) &&
           name_options_search(&options->run.names, error);
}

void trace_options_free(struct trace_options *options)
{
    free(options->run.folder);
    vector_free(&options->run.pids);
    string_list_free(&options->run.selection.comms);
    free(options->run.selection.cgroup);
    listening_close(&options->listening);
    watches_free(&options->run.watches);
    custom_allocator_free(&options->run.allocator);
    name_sources_free(&options->run.names);
    view_options_free(&options->view);
}
