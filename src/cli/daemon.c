/* memtrace daemon */
#include "daemon/daemon.h"

#include <sys/stat.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/listening_options.h"
#include "cli/option_values.h"
#include "cli/view_options.h"
#include "run/descriptor_limit.h"
#include "run/memory_limit.h"
#include "run/run_options.h"
#include "run/signals.h"
#include "source/uprobes/machine.h"

enum {
    SHORTEST_INTERVAL_MS = 20,
    SHORTEST_WINDOW_MS = 500,
    DEFAULT_WINDOW_SECONDS = 30,
    DEFAULT_LEAST_GROWTH = 512 << 10,
    DEFAULT_DUMP_LIMIT = 256 << 20,
    USUAL_RING_SIZE = 8 << 20,
};

enum option_key {
    KEY_DUMP_DIR = FIRST_COMMAND_KEY,
    KEY_DUMP_LIMIT,
    KEY_WINDOW,
    KEY_MIN_GROWTH,
    KEY_MAX_OVERHEAD,
    KEY_SAMPLE,
    KEY_VIA,
    KEY_SCAN,
    KEY_MAX_PAUSE,
    KEY_RING_SIZE,
    KEY_MAX_MEMORY,
    KEY_FOLD,
};

static const struct argp_option option_table[] = {
    {NULL, 0, NULL, 0, "Watching:", 1},
    {"interval", 'i', "TIME", 0, "Read every process's memory this often (default 1s)", 0},
    {"min-growth", KEY_MIN_GROWTH, "SIZE", 0, "Ignore a rise of less than this (default 512K)", 0},
    {NULL, 0, NULL, 0, "Tracing:", 2},
    {"window", KEY_WINDOW, "TIME", 0, "Trace a growing process for this long (default 30s)", 0},
    {"max-overhead", KEY_MAX_OVERHEAD, "PERCENT", 0,
     "Turn to sampling where the probes cost more than this share of one core (default 10)", 0},
    {"sample", KEY_SAMPLE, "SIZE", OPTION_ARG_OPTIONAL,
     "Through a gate, sample one block in about this many bytes (default 512K)", 0},
    {"via", KEY_VIA, "WAY", 0,
     "auto (default), uprobes to use no gate, or gate to sample every growing process at once", 0},
    {"scan", KEY_SCAN, NULL, 0, "Pause a process at the end of its window to find lost blocks", 0},
    {"max-pause", KEY_MAX_PAUSE, "TIME", 0,
     "Give up a scan, and resume the process, after this long (default 1s)", 0},
    {"ring-size", KEY_RING_SIZE, "SIZE", 0, "Size of each event ring (default 8M)", 0},
    {"max-memory", KEY_MAX_MEMORY, "SIZE", 0,
     "Close all traces before memtrace itself uses more than this (default: half of what is free)",
     0},
    {"fold", KEY_FOLD, "PATTERN", 0, "Treat matching functions as allocator wrappers too", 0},
    {NULL, 0, NULL, 0, "Dumps:", 3},
    {"dump-dir", KEY_DUMP_DIR, "FOLDER", 0,
     "Keep them here (default $STATE_DIRECTORY, or else /var/lib/memtrace)", 0},
    {"output", 'o', NULL, OPTION_ALIAS, NULL, 0},
    {"dump-limit", KEY_DUMP_LIMIT, "SIZE", 0, "Remove the oldest beyond this size (default 256M)",
     0},
    {0},
};

struct service {
    struct daemon_options options;
    const char *folder_path;
    uint64_t folder_limit;
    struct memory_limit memory;
    struct dump_folder folder;
    struct text_options text;
    struct listening listening;
    char *token_path;
    struct signals signals;
    struct daemon *daemon;
};

static bool parse_amount(const char *option, const char *text, uint64_t *bytes, struct error *error)
{
    if (!parse_size(text, bytes, error))
        return error_prefix(error, "%s: ", option);
    return *bytes || error_set(error, "%s is zero; give a size such as 10M", option);
}

static bool handle(void *context, int key, char *value,
                   struct argp_state *state __attribute__((unused)), struct error *error)
{
    struct service *service = context;
    struct daemon_options *options = &service->options;
    struct capture_options *capture = &options->tracer.capture;

    if (listening_options_has(key))
        return listening_options_handle(&service->listening, key, value, error);
    switch (key) {
    case 'i':
        return option_period("--interval", value, SHORTEST_INTERVAL_MS, &options->interval_ns,
                             error);
    case KEY_WINDOW:
        return option_period("--window", value, SHORTEST_WINDOW_MS, &options->window_ns, error);
    case KEY_MIN_GROWTH:
        return parse_amount("--min-growth", value, &options->least_growth, error);
    case KEY_DUMP_LIMIT:
        return parse_amount("--dump-limit", value, &service->folder_limit, error);
    case KEY_MAX_OVERHEAD:
        return option_percent(value, &capture->max_overhead, error);
    case KEY_SAMPLE:
        return option_sample_interval(value, &capture->sample_interval, error);
    case KEY_VIA:
        return option_via(value, &capture->via, error);
    case KEY_RING_SIZE:
        return option_ring_size(value, &service->memory.ring_size, error);
    case KEY_MAX_MEMORY:
        return option_max_memory(value, &service->memory.bytes, error);
    case KEY_SCAN:
        options->tracer.capture.scans = true;
        return true;
    case KEY_MAX_PAUSE:
        return option_period("--max-pause", value, 1, &capture->max_pause_ns, error);
    case KEY_FOLD:
        string_list_add_once(&service->text.folding.wrappers, value);
        return true;
    case 'o':
    case KEY_DUMP_DIR:
        service->folder_path = value;
        return *value || error_set(error, "--dump-dir is empty; give a folder");
    default:
        return error_set(error, "daemon takes no argument '%s'; it finds its own targets", value);
    }
}

/* The folder's token outlasts a restart, so clients resume, and it stays out of the log. */
static bool find_token(struct service *service, struct error *error)
{
    struct listening *listening = &service->listening;

    if (!listening->has_address || listening->address.path || listening->address.token)
        return true;

    AUTO_FREE char *fresh = address_new_token();

    listening->token_path = service->token_path =
        dump_folder_token_path(&service->folder, fresh, error);
    return service->token_path && listening_options_read_token(listening, error);
}

static void log_notice(void *context __attribute__((unused)), const char *text)
{
    cli_say("%s", text);
}

static struct profile *take_profile(void *daemon)
{
    return daemon_profile(daemon);
}

static void add_metrics(void *daemon, struct metric_table *table)
{
    daemon_add_metrics(daemon, table);
}

static bool start(struct service *service, struct error *error)
{
    struct inheritance inheritance;

    /* Dumps tell of every user's processes. */
    umask(S_IRWXG | S_IRWXO);
    descriptor_limit_raise();
    if (!memory_limit_begin(&service->memory, USUAL_RING_SIZE, DAEMON_MAX_CASE_TRACERS + 1,
                            error) ||
        !listening_options_read_token(&service->listening, error) || !machine_can_trace(error) ||
        !signals_open(&service->signals, NULL, NULL, &inheritance, error) ||
        !dump_folder_open(&service->folder, service->folder_path, service->folder_limit, error) ||
        !find_token(service, error) || !listening_open(&service->listening, NULL, cli_say, error))
        return false;
    service->options.tracer.capture.ring_size = service->memory.ring_size;
    service->daemon = daemon_create(&service->options);
    return listening_serve(&service->listening,
                           &(struct server_source){take_profile, add_metrics, service->daemon},
                           &service->text, error);
}

static void serve(struct service *service)
{
    int signal = 0;

    while (!signal || signal == SIGUSR1) {
        if (signal)
            daemon_dump_all(service->daemon);
        signal = signals_wait_until(&service->signals, daemon_step(service->daemon));
    }
    if (service->options.tracer.capture.scans)
        signals_drop_echo(&service->signals, (struct received_signal){signal, clock_now_ns()});
}

/* The last profile is only for the pages that are open. */
static void tell_pages(struct service *service)
{
    AUTO_FREE char *folder = path_absolute(service->folder.path);
    AUTO_FREE char *outcome = string_format("The daemon's dumps are in %s", folder);

    listening_stop(&service->listening);

    struct profile *profile = daemon_finish(service->daemon);

    listening_tell_end(&service->listening, profile, outcome);
    profile_destroy(profile);
}

int daemon_command(int argc, char **argv)
{
    struct service service = {
        .options = {.interval_ns = SECOND_NS,
                    .window_ns = DEFAULT_WINDOW_SECONDS * SECOND_NS,
                    .least_growth = DEFAULT_LEAST_GROWTH,
                    .tracer = {.capture = {.seed = run_options_choose_seed(),
                                           .max_overhead = DEFAULT_OVERHEAD_PERCENT,
                                           .max_pause_ns = SECOND_NS,
                                           .interruptions =
                                               signals_interruptions(&service.signals)},
                               .on_notice = log_notice},
                    .folding = &service.text.folding,
                    .folder = &service.folder,
                    .say = cli_say},
        .folder_path = getenv("STATE_DIRECTORY") ?: "/var/lib/memtrace",
        .folder_limit = DEFAULT_DUMP_LIMIT,
        .signals.descriptor = -1,
    };
    struct cli_parser parser = {
        "memtrace daemon",
        NULL,
        "Watch every process's memory without probes, and trace one that keeps growing.\vIt stays "
        "in the foreground and logs to stderr. Processes that carry the gate are sampled all the "
        "time. SIGUSR1 writes a dump of each process that is being traced.",
        {option_table, listening_option_table},
        handle,
        &service};
    struct error error;
    bool started =
        option_sample_interval(NULL, &service.options.tracer.capture.sample_interval, &error) &&
        cli_parse(&parser, argc, argv, &error) && start(&service, &error);

    if (started)
        serve(&service);
    if (service.listening.server)
        tell_pages(&service);
    listening_close(&service.listening);
    daemon_destroy(service.daemon);
    dump_folder_close(&service.folder);
    signals_close(&service.signals);
    string_list_free(&service.text.folding.wrappers);
    free(service.token_path);
    return started ? STATUS_OK : cli_fail(&error);
}
