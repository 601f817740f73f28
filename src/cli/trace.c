/* memtrace [top] [OPTIONS] TARGET: trace, then write the dump and print the report. */
#include "base/clock.h"
#include "cli/run.h"
#include "report/heap_snapshot.h"
#include "report/text_report.h"

static bool is_time_up(const struct run *run, uint64_t margin_ns)
{
    uint64_t ready_ns = tracer_ready_ns(run->tracer);

    return run->options.duration_ns && ready_ns &&
           clock_now_ns() + margin_ns - ready_ns >= run->options.duration_ns;
}

static void write_numbered_dump(struct run *run)
{
    struct profile *profile = run_take_profile(run, run->options.scan == CHOICE_YES);
    AUTO_FREE char *outcome = dump_files_write_numbered(&run->dumps, profile);

    live_view_say(&run->view, outcome);
    profile_destroy(profile);
}

static void refresh_view(struct run *run, bool with_scan)
{
    uint64_t asked_ns = clock_now_ns();

    live_view_show(&run->view, run_take_profile(run, with_scan), with_scan, asked_ns);
}

/* Serves signals and keys for a short while. Returns whether the user is reading the screen. */
static bool take_turn(struct run *run, int awaited, bool *has_come)
{
    bool is_idle =
        !run->view.interval_ns && tracer_ready_ns(run->tracer) && !is_time_up(run, SECOND_NS);
    int signal = signals_wait(&run->signals, awaited, is_idle, has_come);
    struct screen_wishes wishes = live_view_wishes(&run->view);

    if (signal == SIGUSR1 || wishes.dump)
        write_numbered_dump(run);
    if (wishes.scan && run->options.sample_interval)
        live_view_say(&run->view, "a scan must know every block, so it cannot go with --sample");
    else if (wishes.scan)
        refresh_view(run, true);
    if (wishes.quit || (signal && signal != SIGUSR1)) {
        run->end_signal = wishes.quit ? SIGINT : signal;
        run->end_signal_ns = clock_now_ns();
    }
    return wishes.is_reading;
}

static void trace_until_end(struct run *run)
{
    uint64_t command_seen_ns = clock_now_ns();

    while (!run->targets_ended && !run->end_signal && !is_time_up(run, 0)) {
        if (live_view_is_due(&run->view, tracer_ready_ns(run->tracer)))
            refresh_view(run, false);
        take_turn(run, tracer_descriptor(run->tracer), &run->targets_ended);
        if (!run->launch.reaped) {
            command_seen_ns = clock_now_ns();
        } else if (command_seen_ns && !run->targets_ended &&
                   clock_now_ns() - command_seen_ns > SECOND_NS) {
            AUTO_FREE char *news = string_format(
                "%s has ended but its children run on; press Ctrl-C for the report", run->comm);

            live_view_say(&run->view, news);
            command_seen_ns = 0;
        }
    }
}

/* The screen is not pulled from under someone who has paused it or opened a page. */
static void close_view(struct run *run)
{
    bool unused;

    if (run->profile && run->targets_ended && !run->end_signal &&
        live_view_wishes(&run->view).is_reading) {
        refresh_view(run, false);
        live_view_say(&run->view, "tracing has ended; going back to the list prints the report");
        while (take_turn(run, -1, &unused) && !run->end_signal)
            continue;
    }
    run->signals.screen = NULL;
    live_view_close(&run->view);
}

static void write_heap_snapshot(FILE *out, const void *context)
{
    const struct run *run = context;

    heap_snapshot_write(out, run->profile, heap_snapshot_subject(run->profile),
                        &run->options.view.text.folding);
}

static bool publish_heap_snapshot(struct run *run)
{
    const struct profile_process *subject = heap_snapshot_subject(run->profile);
    struct error error;

    if (!subject)
        error_set(
            &error,
            "no heap snapshot was written, since no process was scanned; the report says why");
    if (!subject || !output_write(run->heap_snapshot, write_heap_snapshot, run, &error)) {
        cli_say("%s", error.message);
        return false;
    }
    cli_say("wrote %s, of pid %u", output_path(run->heap_snapshot), subject->facts.pid);
    return true;
}

static int check_conditions(const struct run *run)
{
    string_list reasons = {0};

    return view_options_conclude(conditions_check(&run->options.view.conditions, run->profile,
                                                  &run->options.view.text.folding, &reasons),
                                 &reasons);
}

/* The report comes even if the dump fails. Returns whether every file was written. */
static bool publish(struct run *run)
{
    struct error error;

    run->profile = run_take_profile(run, false);
    if (output_is_stream(run->dumps.output))
        close_view(run);

    else
        progress_begin(&run->view.line.progress, "writing the dump", 0);

    bool written = dump_files_write(&run->dumps, run->profile, &error);
    struct text_buffer report;

    progress_end(&run->view.line.progress);

    close_view(run);
    /* One write, so that the command's own output does not land inside the report. */
    text_report_write(text_buffer_open(&report), run->profile, &run->options.view.text);

    AUTO_FREE char *text = text_buffer_close(&report);
    fprintf(stderr, "%s\n", text);
    if (!written)
        cli_say("%s", error.message);
    else if (!output_is_stream(run->dumps.output))
        cli_say("wrote %s", output_path(run->dumps.output));
    return (!run->heap_snapshot || publish_heap_snapshot(run)) && written;
}

/* A debugger that follows this line at once finds no probe and no tracer. */
static void conclude_watches(struct run *run, string_list *complaints)
{
    const struct watcher *watcher = tracer_watcher(run->tracer);

    VECTOR_FOR_EACH(complaint, complaints)
        cli_say("%s", *complaint);
    string_list_free(complaints);
    run->match_stop = watcher ? watcher_match_stop(watcher) : NULL;
    if (!run->match_stop)
        return;
    tracer_wait_unprobed(run->tracer);
    fputs(run->match_stop->line, stderr);
    cli_say("stopped pid %u in the matching call; look with `gdb -p %u`, or resume it with `kill "
            "-CONT %u`",
            run->match_stop->pid, run->match_stop->tid, run->match_stop->pid);
}

static int execute(struct run *run)
{
    struct error error;
    bool started = run_start(run, &error);

    if (started) {
        trace_until_end(run);
        tracer_begin_finish(run->tracer);
    }
    /* The same signal once more ends a pause, or the wait for the command. */
    if (run->end_signal && (run->launch.pid || run->options.scan == CHOICE_YES))
        signals_drop_echo(&run->signals, run->end_signal, run->end_signal_ns);

    bool has_worked = started && tracer_finish(run->tracer, &error);

    listening_stop(&run->options.listening);
    if (!has_worked) {
        if (run->launch.pid)
            launch_cancel(&run->launch);
        close_view(run);
        return cli_fail(&error);
    }
    if (run->launch.pid && launch_failed(&run->launch, &error)) {
        close_view(run);
        return cli_fail(&error);
    }

    string_list complaints = {0};

    if (tracer_watcher(run->tracer))
        watcher_finish(tracer_watcher(run->tracer), &complaints);

    bool written = publish(run);

    conclude_watches(run, &complaints);
    int verdict = check_conditions(run);
    if (run->launch.pid)
        return run_finish_command(run, written) ?: verdict;
    return written ? verdict : STATUS_FAILED;
}

static int trace_with(bool is_top, int argc, char **argv)
{
    struct run run = {.signals.descriptor = -1};
    struct error error;
    int status;

    if (!trace_options_parse(&run.options, is_top, argc, argv, &error))
        status = cli_fail(&error);
    else
        status = run.options.connects ? connect_and_watch(&run.options) : execute(&run);
    command_output_close(&run.view.output, run.profile && !run.launch.reaped);
    profile_destroy(run.profile);
    tracer_destroy(run.tracer);
    progress_line_stop(&run.view.line);
    dump_files_close(&run.dumps);
    output_destroy(run.heap_snapshot);
    signals_close(&run.signals);
    user_destroy(run.invoker);
    user_destroy(run.chosen_user);
    free(run.command_path);
    free(run.comm);
    trace_options_free(&run.options);
    return status;
}

int trace_command(int argc, char **argv)
{
    return trace_with(false, argc, argv);
}

int top_command(int argc, char **argv)
{
    return trace_with(true, argc, argv);
}
