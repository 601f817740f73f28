#include "cli/trace_options.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include "base/units.h"

enum {
    SMALLEST_RING = 64 << 10,
    DEFAULT_RING = 32 << 20,
    LARGEST_RING = 1 << 30,
    DEFAULT_WIDTH = 120,
};

enum option_key {
    KEY_TOP = 256,
    KEY_SORT,
    KEY_UNFOLD,
    KEY_FOLD,
    KEY_FOLLOW,
    KEY_NO_FOLLOW,
    KEY_SCAN,
    KEY_NO_SCAN,
    KEY_FAIL_ON,
    KEY_SUPPRESSIONS,
    KEY_HEAP_SNAPSHOT,
    KEY_RING_SIZE,
    KEY_USER,
    KEY_ALLOCATOR,
    KEY_DEBUGINFOD,
};

static const struct argp_option option_table[] = {
    {NULL, 0, NULL, 0, "What to trace:", 1},
    {"pid", 'p', "PID[,PID...]", 0, "Attach to running processes", 0},
    {"duration", 'd', "TIME", 0, "Stop tracing after TIME: 30s, 5m, 1h", 0},
    {"follow", KEY_FOLLOW, NULL, 0, "Trace child processes (the default from Linux 6.10)", 0},
    {"no-follow", KEY_NO_FOLLOW, NULL, 0, "Do not trace child processes", 0},
    {"scan", KEY_SCAN, NULL, 0,
     "Pause the target at the end to find lost blocks (the default for a command)", 0},
    {"no-scan", KEY_NO_SCAN, NULL, 0, "Do not scan; with --no-follow, a debugger can then attach",
     0},
    {"user", KEY_USER, "NAME", 0, "Run the command as this user (default: whoever ran sudo)", 0},
    {"allocator", KEY_ALLOCATOR, "FUNCTIONS", 0,
     "Also trace this allocator: malloc=NAME,free=NAME[,realloc=NAME,calloc=NAME], or a prefix "
     "such as my_ for my_malloc and its kin",
     0},
    {"ring-size", KEY_RING_SIZE, "SIZE", 0, "Size of the event ring (default 32M)", 0},
    {NULL, 0, NULL, 0, "Output:", 2},
    {"output", 'o', "FILE", 0,
     "Write the dump here (default memtrace.COMM.PID.json); - is stdout, and .gz compresses", 0},
    {"fail-on", KEY_FAIL_ON, "LIST", 0,
     "Exit with 23 on any of leak,finding,peak=SIZE,growth=SIZE, or 24 if undecided", 0},
    {"suppressions", KEY_SUPPRESSIONS, "FILE", 0, "Known leaks, as leak:PATTERN lines", 0},
    {"heap-snapshot", KEY_HEAP_SNAPSHOT, "FILE", 0,
     "Write the scanned blocks for Chrome's DevTools", 0},
    {"top", KEY_TOP, "N", 0, "List N entries in each section of the report", 0},
    {"sort", KEY_SORT, "KEY", 0,
     "List by live (default), peak, lost, growth, allocated, count or temporary", 0},
    {"fold", KEY_FOLD, "PATTERN", 0, "Treat matching functions as allocator wrappers too", 0},
    {"debuginfod", KEY_DEBUGINFOD, NULL, 0, "Fetch missing debug files from $DEBUGINFOD_URLS", 0},
    {"unfold", KEY_UNFOLD, NULL, 0, "List each stack by itself and in full", 0},
    {0},
};

static const char usage[] = "-- COMMAND [ARG...]\n"
                            "-p PID[,PID...]\n"
                            "doctor [-p PID]";

static const char description[] =
    "Trace a program's allocations, and report its leaks, its peak and its bad frees."
    "\vThe report goes to stderr when the target ends, or on Ctrl-C. SIGUSR1 writes a numbered "
    "dump "
    "and goes on. The exit status is the command's own, or 125 if memtrace fails.";

static bool parse_sort(const char *text, enum sort_key *key, struct error *error)
{
    for (*key = 0; *key < SORT_KEY_COUNT; (*key)++) {
        if (strcmp(text, sort_key_names[*key]) == 0)
            return true;
    }
    return error_set(
        error, "cannot sort by '%s'; use live, peak, lost, growth, allocated, count or temporary",
        text);
}

static bool parse_ring_size(const char *text, uint32_t *size, struct error *error)
{
    uint64_t wanted;

    if (!parse_size(text, &wanted, error))
        return error_prefix(error, "--ring-size: ");
    if (!wanted || wanted > LARGEST_RING)
        return error_set(error, "--ring-size %s is out of range; give 64K to 1G", text);
    for (*size = SMALLEST_RING; *size < wanted;)
        *size *= 2;
    return true;
}

static bool take_command(struct trace_options *options, struct argp_state *state,
                         struct error *error)
{
    options->command = &state->argv[state->next - 1];
    if (strcmp(options->command[-1], "--") != 0)
        return error_set(error,
                         "'%s' is not a memtrace command; to trace it, write `memtrace -- %s`",
                         options->command[0], options->command[0]);
    state->next = state->argc;
    return true;
}

static bool handle(void *context, int key, char *value, struct argp_state *state,
                   struct error *error)
{
    struct trace_options *options = context;
    uint64_t number;

    switch (key) {
    case 'p':
        return cli_parse_pids(value, &options->pids, error);
    case 'd':
        if (!parse_duration(value, &options->duration_ns, error))
            return error_prefix(error, "--duration: ");
        return options->duration_ns ||
               error_set(error, "--duration is zero; give a time such as 30s, or leave it out");
    case 'o':
        options->output_path = value;
        return true;
    case KEY_TOP:
        if (!parse_count(value, INT32_MAX, &number) || !number)
            return error_set(error, "--top '%s' is not a count; give a number from 1 up", value);
        options->text.top = number;
        return true;
    case KEY_SORT:
        return parse_sort(value, &options->text.sort, error);
    case KEY_UNFOLD:
        options->text.folding.unfold = true;
        return true;
    case KEY_FOLD:
        string_list_add_once(&options->text.folding.wrappers, value);
        return true;
    case KEY_FOLLOW:
    case KEY_NO_FOLLOW:
        options->follow = key == KEY_FOLLOW ? CHOICE_YES : CHOICE_NO;
        return true;
    case KEY_SCAN:
    case KEY_NO_SCAN:
        options->scan = key == KEY_SCAN ? CHOICE_YES : CHOICE_NO;
        return true;
    case KEY_FAIL_ON:
        return conditions_parse(&options->conditions, value, error) ||
               error_prefix(error, "--fail-on: ");
    case KEY_SUPPRESSIONS:
        return suppressions_read(&options->suppressions, value, error);
    case KEY_HEAP_SNAPSHOT:
        options->heap_snapshot_path = value;
        return true;
    case KEY_RING_SIZE:
        return parse_ring_size(value, &options->ring_size, error);
    case KEY_ALLOCATOR:
        return custom_allocator_parse(&options->allocator, value, error) ||
               error_prefix(error, "--allocator: ");
    case KEY_DEBUGINFOD:
        options->debuginfod = true;
        return true;
    case KEY_USER:
        options->user_name = value;
        return true;
    default:
        return take_command(options, state, error);
    }
}

static void fit_to_terminal(struct text_options *text, int descriptor)
{
    const char *no_colour = getenv("NO_COLOR");
    const char *terminal = getenv("TERM");
    struct winsize size;

    text->colour = isatty(descriptor) && !(no_colour && *no_colour) &&
                   !(terminal && strcmp(terminal, "dumb") == 0);
    const char *locale = getenv("LC_ALL") ?: getenv("LC_CTYPE") ?: getenv("LANG");
    text->unicode = locale && (strcasestr(locale, "utf-8") || strcasestr(locale, "utf8"));
    text->width =
        ioctl(descriptor, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col : DEFAULT_WIDTH;
}

bool trace_options_parse(struct trace_options *options, int argc, char **argv, struct error *error)
{
    struct cli_parser parser = {"memtrace", usage, description, option_table, handle, options};

    *options = (struct trace_options){.ring_size = DEFAULT_RING};
    fit_to_terminal(&options->text, STDERR_FILENO);
    if (!cli_parse(&parser, argc, argv, error))
        return false;
    if (!options->command && !options->pids.count)
        return error_set(error,
                         "nothing to trace; write `memtrace -- COMMAND` or `memtrace -p PID`");
    if (options->command && options->pids.count)
        return error_set(error, "both -p and a command were given; choose one");
    if (options->user_name && !options->command)
        return error_set(error, "--user applies to a launched command; leave it out with -p");
    if (options->heap_snapshot_path && options->scan == CHOICE_NO)
        return error_set(error, "--heap-snapshot needs a scan; leave out --no-scan");
    if (options->heap_snapshot_path)
        options->scan = CHOICE_YES;
    return true;
}

void trace_options_free(struct trace_options *options)
{
    vector_free(&options->pids);
    custom_allocator_free(&options->allocator);
    suppressions_free(&options->suppressions);
    string_list_free(&options->text.folding.wrappers);
}
