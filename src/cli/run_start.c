#include "base/text.h"
#include "base/units.h"
#include "capture/target.h"
#include "cli/preload.h"
#include "cli/run.h"
#include "proc/procfs.h"
#include "source/uprobes/machine.h"

enum {
    USUAL_RING_SIZE = 32 << 20
};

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
    if (options->selects) {
        const struct selection *selection = &options->selection;

        run->pid = (uint32_t)getpid();
        run->comm = string_copy(selection->comms.count ? selection->comms.items[0]
                                : selection->cgroup    ? path_basename(selection->cgroup)
                                                       : "all");
        return true;
    }
    VECTOR_FOR_EACH(pid, &options->pids) {
        if (!target_check_pid(*pid, error))
            return false;
    }
    run->pid = options->pids.items[0];
    run->comm = proc_read_comm(run->pid) ?: string_copy("unknown");
    return true;
}

static char *describe_target(const struct run *run, size_t processes)
{
    const struct trace_options *options = &run->options;

    if (options->selects)
        return string_format("%s, and %s later", format_counted(processes, "process").text,
                             options->selection.comms.count || options->selection.cgroup
                                 ? "any that match"
                                 : "any that start");
    if (options->pids.count > 1)
        return string_format("%s (pid %u) and %zu more", run->comm, run->pid,
                             options->pids.count - 1);
    return string_format("%s (pid %u)", run->comm, run->pid);
}

static void announce(void *context, size_t processes)
{
    const struct run *run = context;
    AUTO_FREE char *target = describe_target(run, processes);

    cli_say("tracing %s%s", target,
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

struct profile *run_take_profile(struct run *run, bool with_scan)
{
    struct profile *profile = tracer_profile(run->tracer, with_scan);

    suppressions_apply(&run->options.view.suppressions, profile);
    return profile;
}

static struct profile *take_served_profile(void *run)
{
    return run_take_profile(run, false);
}

static struct tracer *start_tracer(struct run *run, struct launch *launch, struct error *error)
{
    const struct trace_options *options = &run->options;
    bool follow = options->follow == CHOICE_DEFAULT ? machine_has_multi_links()
                                                    : options->follow == CHOICE_YES;
    bool scan = options->scan == CHOICE_DEFAULT ? launch != NULL : options->scan == CHOICE_YES;
    unsigned awaited_calls = watcher_awaited_calls(&options->watches);
    struct tracer_options tracer_options = {
        .capture = {.ring_size = options->memory.ring_size,
                    .custom = &options->allocator,
                    .follow = follow,
                    .launches = launch != NULL,
                    .scans = scan,
                    .seizes_at_exit = scan && !launch && !options->selects && !awaited_calls,
                    .keep_ptrace = follow || scan || awaited_calls,
                    .awaited_calls = awaited_calls,
                    .sample_interval = options->sample_interval,
                    .seed = cli_choose_seed(),
                    .selection = options->selects ? &options->selection : NULL,
                    .takes_offers = options->selects,
                    .max_overhead = options->max_overhead,
                    .max_pause_ns = options->max_pause_ns,
                    .interruptions = signals_interruptions(&run->signals)},
        .launch = launch,
        .pids = &options->pids,
        .use_debuginfod = options->debuginfod,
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
    if (!memory_limit_begin(&run->options.memory, USUAL_RING_SIZE, 1, error) ||
        !check_target(run, error) || !live_view_open(&run->view, options, run->invoker, error) ||
        !signals_open(&run->signals, launch, run->view.screen, &run->inheritance, error))
        return false;
    run->inheritance.open_files = cli_raise_descriptor_limit();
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
    if (!listening_open(&run->options.listening, run->invoker, error))
        return false;
    progress_line_start(&run->view.line);
    run->tracer = start_tracer(run, launch, error);
    return run->tracer && listening_serve(&run->options.listening,
                                          &(struct server_source){take_served_profile, NULL, run},
                                          &options->view.text, error);
}
