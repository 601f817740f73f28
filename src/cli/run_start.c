#include "base/text.h"
#include "capture/machine.h"
#include "capture/procfs.h"
#include "capture/target.h"
#include "cli/run.h"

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

static struct tracer *start_tracer(struct run *run, struct launch *launch, struct error *error)
{
    const struct trace_options *options = &run->options;
    bool follow = options->follow == CHOICE_DEFAULT ? machine_has_multi_links()
                                                    : options->follow == CHOICE_YES;
    bool scan = options->scan == CHOICE_DEFAULT ? launch != NULL : options->scan == CHOICE_YES;
    struct tracer_options tracer_options = {
        .capture = {.ring_size = options->ring_size,
                    .custom = &options->allocator,
                    .follow = follow,
                    .launches = launch != NULL,
                    .scan_at_exit = scan,
                    .keep_ptrace = follow || scan},
        .launch = launch,
        .pids = &options->pids,
        .use_debuginfod = options->debuginfod,
        .scan_at_stop = scan,
        .progress = &run->view.line.progress,
        .keep_graphs = run->heap_snapshot != NULL,
        .on_ready = announce,
        .context = run,
    };

    return tracer_start(&tracer_options, error);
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
    if (launch) {
        struct launch_request request = {run->command_path,
                                         options->command,
                                         run->chosen_user ?: run->invoker,
                                         &run->inheritance,
                                         {0}};

        command_output_streams(&run->view.output, request.streams);
        if (!launch_prepare(launch, &request, error))
            return false;
        run->pid = launch->pid;
    }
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
