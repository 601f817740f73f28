#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "capture/machine.h"
#include "capture/procfs.h"
#include "capture/target.h"
#include "cli/preload.h"
#include "cli/run.h"
#include "memtrace_sampling.h"

static bool check_target(struct run *run, struct error *error)
{
    const struct trace_options *options = &run->options;

    if (options->command) {
        run->command_path = target_find_command(options->command[0], error);
        run->comm = string_copy(path_basename(options->command[0]));
        if (run->command_path && options->user_name)
            run->chosen_user = user_find(options->user_name, error);
        return run->command_path && (!options->user_name || run->chosen_user) &&
               machine_can_trace(error);
    }
    if (!machine_can_trace(error))
        return false;
    VECTOR_FOR_EACH(pid, &options->pids) {
        if (!target_check_pid(*pid, error))
            return false;
    }
    run->pid = options->pids.items[0];
    run->comm = proc_read_comm(run->pid) ?: string_copy("unknown");
    return true;
}

/* Every mapped file and every link takes a descriptor. */
static void raise_descriptor_limit(struct rlimit *before)
{
    getrlimit(RLIMIT_NOFILE, before);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){before->rlim_max, before->rlim_max});
}

static void announce(void *context)
{
    const struct run *run = context;
    size_t others = run->options.command ? 0 : run->options.pids.count - 1;
    AUTO_FREE char *more = others ? string_format(" and %zu more", others) : string_copy("");

    cli_say("tracing %s (pid %u)%s%s", run->comm, run->pid, more,
            run->options.command || run->options.duration_ns || run->view.screen
                ? ""
                : "; press Ctrl-C for the report");
}

static void pass_on_notice(void *context, const char *text)
{
    live_view_say(&((struct run *)context)->view, text);
}

static void log_match(void *context, const char *line)
{
    live_view_log(&((struct run *)context)->view, line);
}

static uint64_t choose_seed(void)
{
    uint64_t seed;

    if (!parse_count(getenv("MEMTRACE_SEED") ?: "", UINT64_MAX, &seed))
        seed = clock_now_ns();
    return sampling_mix(seed + 1);
}

static struct tracer *start_tracer(struct run *run, struct launch *launch, struct error *error)
{
    const struct trace_options *options = &run->options;
    bool follow = options->follow == CHOICE_DEFAULT ? machine_has_multi_links()
                                                    : options->follow == CHOICE_YES;
    bool scan = options->scan == CHOICE_DEFAULT ? launch != NULL : options->scan == CHOICE_YES;
    unsigned halts = watcher_halts(&options->watches);
    struct tracer_options tracer_options = {
        .capture = {.ring_size = options->ring_size,
                    .custom = &options->allocator,
                    .follow = follow,
                    .launches = launch != NULL,
                    .scan_at_exit = scan,
                    .keep_ptrace = follow || scan || halts,
                    .halts = halts,
                    .sample_interval = options->sample_interval,
                    .seed = choose_seed(),
                    .max_overhead = options->max_overhead},
        .launch = launch,
        .pids = &options->pids,
        .use_debuginfod = options->debuginfod,
        .scan_at_stop = scan,
        .progress = &run->view.line.progress,
        .keep_graphs = run->heap_snapshot != NULL,
        .watcher = {options->watches.list.count ? &options->watches : NULL,
                    {options->watches.command, run->invoker, run->view.screen != NULL},
                    log_match,
                    run},
        .on_ready = announce,
        .on_notice = pass_on_notice,
        .context = run,
    };

    return tracer_start(&tracer_options, error);
}

static bool prepare_command(struct run *run, struct error *error)
{
    const struct user *user = run->chosen_user ?: run->invoker;
    string_list variables =
        run->options.sample_interval ? preload_variables(user) : (string_list){0};
    struct launch_request request = {run->command_path, run->options.command, user,
                                     &run->inheritance, .variables = &variables};

    command_output_streams(&run->view.output, request.streams);

    bool prepared = launch_prepare(&run->launch, &request, error);
    run->pid = run->launch.pid;
    string_list_free(&variables);
    return prepared;
}

bool run_start(struct run *run, struct error *error)
{
    const struct trace_options *options = &run->options;
    struct launch *launch = options->command ? &run->launch : NULL;

    run->invoker = user_behind_sudo();
    if (!check_target(run, error) || !live_view_open(&run->view, options, run->invoker, error) ||
        !signals_open(&run->signals, launch, run->view.screen, &run->inheritance, error))
        return false;
    raise_descriptor_limit(&run->inheritance.open_files);
    if (launch && !prepare_command(run, error))
        return false;
    if (!dump_files_open(&run->dumps, options->output_path, run->comm, run->pid, run->invoker,
                         error))
        return false;

    if (options->heap_snapshot_path) {
        run->heap_snapshot = output_open(options->heap_snapshot_path, run->invoker, error);
        if (!run->heap_snapshot)
            return error_prefix(error, "--heap-snapshot: ");
    }
    progress_line_start(&run->view.line);
    run->tracer = start_tracer(run, launch, error);
    return run->tracer != NULL;
}
