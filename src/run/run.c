#include "run/run.h"

#include "base/text.h"
#include "report/heap_snapshot.h"
#include "run/command.h"
#include "run/descriptor_limit.h"
#include "run/run_loop.h"
#include "run/run_target.h"

enum {
    USUAL_RING_SIZE = 32 << 20
};

struct run {
    const struct run_options *options;
    struct listening *listening;
    say_function *say;

    struct user *invoker; /* who ran sudo and gets the files, or NULL */
    struct run_target target;
    struct launch launch; /* its pid is 0 unless a command was launched */
    struct signals signals;
    struct live_view view;
    struct dump_files dumps;
    struct output *heap_snapshot;
    struct tracer *tracer;
    struct run_loop loop;

    /* These come once tracing has finished. */
    string_list complaints; /* of the watcher */
    struct profile *profile;
    const struct match_stop *match_stop; /* set if a watch has stopped a process */
};

struct run *run_create(const struct run_options *options, struct listening *listening,
                       say_function *say)
{
    struct run *run = memory_zeroed(1, sizeof(*run));

    run->options = options;
    run->listening = listening;
    run->say = say;
    run->signals.descriptor = -1;
    return run;
}

void run_destroy(struct run *run)
{
    if (!run)
        return;
    command_output_close(&run->view.output, run->profile && !run->launch.reaped);
    profile_destroy(run->profile);
    tracer_destroy(run->tracer);
    progress_line_stop(&run->view.line);
    dump_files_close(&run->dumps);
    output_destroy(run->heap_snapshot);
    signals_close(&run->signals);
    user_destroy(run->invoker);
    run_target_free(&run->target);
    string_list_free(&run->complaints);
    free(run);
}

static void announce(void *context, size_t processes)
{
    const struct run *run = context;
    AUTO_FREE char *target = run_target_describe(&run->target, run->options, processes);

    run->say("tracing %s%s", target,
             run->options->command || run->options->duration_ns || run->view.screen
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

static struct profile *take_served_profile(void *loop)
{
    return run_loop_take_profile(loop, false);
}

static struct tracer *start_tracer(struct run *run, struct launch *launch, uint32_t ring_size,
                                   struct error *error)
{
    const struct run_options *options = run->options;
    struct tracer_options tracer_options = {
        .capture = run_options_for_capture(options, run->target.lacks_bpf),
        .launch = launch,
        .pids = &options->pids,
        .use_debuginfod = options->names.uses_server,
        .progress = &run->view.line.progress,
        .keep_graphs = run->heap_snapshot != NULL,
        .watcher = {options->watches.list.count ? &options->watches : NULL,
                    {options->watches.command, run->invoker, run->view.screen != NULL},
                    log_match,
                    run},
        .on_ready = options->text->is_quiet ? NULL : announce,
        .on_notice = pass_on_notice,
        .context = run,
    };

    tracer_options.capture.ring_size = ring_size;
    tracer_options.capture.interruptions = signals_interruptions(&run->signals);
    return tracer_start(&tracer_options, error);
}

static bool prepare_command(struct run *run, const struct inheritance *inheritance,
                            struct error *error)
{
    struct launch_request request = {.path = run->target.command_path,
                                     .arguments = run->options->command,
                                     .user = run->target.user ?: run->invoker,
                                     .inheritance = inheritance};
    bool with_gate =
        run->options->sample_interval && run->options->via != VIA_UPROBES && !run->target.lacks_bpf;
    bool prepared =
        command_prepare(&run->launch, request, with_gate, &run->view.output, run->say, error);

    run->target.pid = run->launch.pid;
    return prepared;
}

/* An output that cannot be written fails now, and not after the run. */
static bool open_outputs(struct run *run, struct error *error)
{
    const struct run_options *options = run->options;

    if (!dump_files_open(&run->dumps, options->output_path, run->target.comm, run->target.pid,
                         run->invoker, error))
        return false;
    if (options->heap_snapshot_path) {
        run->heap_snapshot = output_open(options->heap_snapshot_path, run->invoker, error);
        if (!run->heap_snapshot)
            return error_prefix(error, "--heap-snapshot: ");
    }
    return listening_open(run->listening, run->invoker, run->say, error);
}

static bool start(struct run *run, struct error *error)
{
    const struct run_options *options = run->options;
    struct launch *launch = options->command ? &run->launch : NULL;
    struct live_view_options view_options = run_options_for_view(options);
    struct memory_limit memory = options->memory;
    struct inheritance inheritance = {0};

    run->invoker = user_behind_sudo();
    if (!memory_limit_begin(&memory, USUAL_RING_SIZE, 1, error) ||
        !run_target_check(&run->target, options, error) ||
        !live_view_open(&run->view, &view_options, run->invoker, run->say, error) ||
        !signals_open(&run->signals, launch, run->view.screen, &inheritance, error))
        return false;
    inheritance.open_files = descriptor_limit_raise();
    if ((launch && !prepare_command(run, &inheritance, error)) || !open_outputs(run, error))
        return false;
    progress_line_start(&run->view.line);
    run->tracer = start_tracer(run, launch, memory.ring_size, error);
    if (!run->tracer)
        return false;
    run->loop = (struct run_loop){.options = options,
                                  .tracer = run->tracer,
                                  .view = &run->view,
                                  .signals = &run->signals,
                                  .dumps = &run->dumps};
    return listening_serve(run->listening,
                           &(struct server_source){take_served_profile, NULL, &run->loop},
                           options->text, error);
}

static void close_view(struct run *run)
{
    if (run->profile)
        run_loop_wait_for_reader(&run->loop);
    run->signals.screen = NULL;
    live_view_close(&run->view);
}

static bool record(struct run *run, struct error *error)
{
    run_loop_until_end(&run->loop);
    tracer_begin_finish(run->tracer);
    /* The same signal once more ends a pause or the wait for the command, but its echo must not. */
    if (run->loop.end.number && (run->launch.pid || run->options->scan == CHOICE_YES))
        signals_drop_echo(&run->signals, run->loop.end);
    return tracer_finish(run->tracer, error);
}

bool run_trace(struct run *run, struct error *error)
{
    bool has_worked = start(run, error) && record(run, error);

    listening_stop(run->listening);
    if (!has_worked && run->launch.pid)
        launch_cancel(&run->launch);
    if (!has_worked || (run->launch.pid && !launch_check_exec(&run->launch, error))) {
        close_view(run);
        return false;
    }
    if (tracer_watcher(run->tracer))
        watcher_finish(tracer_watcher(run->tracer), &run->complaints);
    return true;
}

/* `failure` is NULL if the dump has been written. */
static void tell_pages(struct run *run, const struct error *failure)
{
    const char *path = run_dump_path(run);
    AUTO_FREE char *whole = path ? path_absolute(path) : NULL;
    AUTO_FREE char *outcome = failure ? string_format("The dump has failed: %s.", failure->message)
                              : path  ? string_format("The dump is in %s", whole)
                                      : string_copy("The dump has gone to memtrace's output.");

    listening_tell_end(run->listening, run->profile, outcome);
}

bool run_write_dump(struct run *run, struct error *error)
{
    run->profile = run_loop_take_profile(&run->loop, false);
    /* A stream may lead to the screen's terminal. */
    if (output_is_stream(run->dumps.output))
        close_view(run);
    else
        progress_begin(&run->view.line.progress, "writing the dump", 0);

    bool written = dump_files_write(&run->dumps, run->profile, error);

    progress_end(&run->view.line.progress);
    tell_pages(run, written ? NULL : error);
    close_view(run);
    return written;
}

const struct profile *run_profile(const struct run *run)
{
    return run->profile;
}

const char *run_dump_path(const struct run *run)
{
    return output_is_stream(run->dumps.output) ? NULL : output_path(run->dumps.output);
}

static void write_heap_snapshot(FILE *out, const void *context)
{
    const struct run *run = context;

    heap_snapshot_write(out, run->profile, heap_snapshot_subject(run->profile),
                        &run->options->text->folding);
}

bool run_write_heap_snapshot(struct run *run, struct error *error)
{
    if (!run->heap_snapshot)
        return true;

    const struct profile_process *subject = heap_snapshot_subject(run->profile);

    if (!subject)
        return error_set(
            error,
            "no heap snapshot was written, since no process was scanned; the report says why");
    if (!output_write(run->heap_snapshot, write_heap_snapshot, run, error))
        return false;
    if (!run->options->text->is_quiet)
        run->say("wrote %s, of pid %u", output_path(run->heap_snapshot), subject->facts.pid);
    return true;
}

void run_conclude_watches(struct run *run)
{
    const struct watcher *watcher = tracer_watcher(run->tracer);

    VECTOR_FOR_EACH(complaint, &run->complaints)
        run->say("%s", *complaint);
    run->match_stop = watcher ? watcher_match_stop(watcher) : NULL;
    if (!run->match_stop)
        return;
    /* A debugger that attaches as soon as it is told to must find no probe and no tracer. */
    tracer_wait_unprobed(run->tracer);
    fputs(run->match_stop->line, stderr);
    run->say("stopped pid %u in the matching call; look with `gdb -p %u`, or resume it with `kill "
             "-CONT %u`",
             run->match_stop->pid, run->match_stop->tid, run->match_stop->pid);
}

struct run_command_end run_await_command(struct run *run)
{
    tracer_wait_unprobed(run->tracer);

    int repeated_signal = command_await(&(struct command_wait){.launch = &run->launch,
                                                               .comm = run->target.comm,
                                                               .signals = &run->signals,
                                                               .output = &run->view.output,
                                                               .tracer = run->tracer,
                                                               .match_stop = run->match_stop,
                                                               .end = run->loop.end,
                                                               .say = run->say});

    return (struct run_command_end){repeated_signal, run->launch.wait_status};
}

bool run_amend_dump(struct run *run, struct error *error)
{
    if (!command_record_end(&run->launch, run->profile))
        return true;

    bool written =
        output_is_stream(run->dumps.output) || dump_files_write(&run->dumps, run->profile, error);

    tell_pages(run, written ? NULL : error);
    return written;
}
