/* memtrace [OPTIONS] TARGET: trace, then write the dump and print the report. */
#include <sys/wait.h>

#include "base/clock.h"
#include "base/text.h"
#include "capture/machine.h"
#include "capture/procfs.h"
#include "capture/target.h"
#include "cli/dump_files.h"
#include "cli/signals.h"
#include "cli/trace_options.h"
#include "report/heap_snapshot.h"

struct run {
    struct trace_options options;
    struct user *invoker;
    struct user *chosen_user;
    char *command_path;
    char *comm;
    uint32_t pid;
    struct launch launch;
    struct inheritance inheritance;
    struct signals signals;
    struct dump_files dumps;
    struct output *heap_snapshot;
    struct tracer *tracer;
    struct profile *profile;
    int end_signal; /* what asked memtrace to end, or 0 */
    uint64_t end_signal_ns;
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
            run->options.command || run->options.duration_ns ? ""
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
        .scan_for_profiles = options->scan == CHOICE_YES,
        .keep_graphs = run->heap_snapshot != NULL,
        .on_ready = announce,
        .context = run,
    };

    return tracer_start(&tracer_options, error);
}

static bool start(struct run *run, struct error *error)
{
    const struct trace_options *options = &run->options;
    struct launch *launch = options->command ? &run->launch : NULL;

    run->invoker = user_behind_sudo();
    if (!signals_open(&run->signals, launch, &run->inheritance, error) || !check_target(run, error))
        return false;
    raise_descriptor_limit(&run->inheritance.open_files);
    if (launch) {
        struct launch_request request = {run->command_path, options->command,
                                         run->chosen_user ?: run->invoker, &run->inheritance};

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
    run->tracer = start_tracer(run, launch, error);
    return run->tracer != NULL;
}

static struct profile *take_profile(struct run *run)
{
    struct profile *profile = tracer_profile(run->tracer);

    suppressions_apply(&run->options.suppressions, profile);
    return profile;
}

static bool is_time_up(const struct run *run)
{
    uint64_t ready_ns = tracer_ready_ns(run->tracer);

    return run->options.duration_ns && ready_ns &&
           clock_now_ns() - ready_ns >= run->options.duration_ns;
}

static void trace_until_end(struct run *run)
{
    uint64_t command_seen_ns = clock_now_ns();
    bool over = false;

    while (!over && !run->end_signal && !is_time_up(run)) {
        int signal = signals_wait(&run->signals, tracer_descriptor(run->tracer), &over);

        if (signal == SIGUSR1) {
            struct profile *profile = take_profile(run);

            dump_files_write_numbered(&run->dumps, profile);
            profile_destroy(profile);
        } else if (signal) {
            run->end_signal = signal;
            run->end_signal_ns = clock_now_ns();
        }
        if (!run->launch.reaped) {
            command_seen_ns = clock_now_ns();
        } else if (command_seen_ns && !over && clock_now_ns() - command_seen_ns > SECOND_NS) {
            cli_say("%s has ended but its children run on; press Ctrl-C for the report", run->comm);
            command_seen_ns = 0;
        }
    }
}

static void write_heap_snapshot(FILE *out, const void *context)
{
    const struct run *run = context;

    heap_snapshot_write(out, run->profile, heap_snapshot_subject(run->profile),
                        &run->options.text.folding);
}

static bool publish_heap_snapshot(struct run *run)
{
    const struct profile_process *subject = heap_snapshot_subject(run->profile);
    struct error error;

    if (!subject)
        error_set(&error, "no heap snapshot was written, since no process was scanned; with -p, "
                          "end the trace while the process runs");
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
    enum outcome outcome = conditions_check(&run->options.conditions, run->profile,
                                            &run->options.text.folding, &reasons);

    VECTOR_FOR_EACH(reason, &reasons)
        cli_say("%s", *reason);
    string_list_free(&reasons);
    if (outcome == OUTCOME_PASSED)
        return STATUS_OK;
    return outcome == OUTCOME_FAILED ? STATUS_CONDITION_HOLDS : STATUS_UNDECIDED;
}

/* The report comes even if the dump fails. Returns whether every file was written. */
static bool publish(struct run *run)
{
    struct error error;

    run->profile = take_profile(run);

    bool written = dump_files_write(&run->dumps, run->profile, &error);
    char *text = NULL;
    size_t size = 0;
    FILE *report = open_memstream(&text, &size);

    /* One write, so that the command's own output does not land inside the report. */
    text_report_write(report ? report : stderr, run->profile, &run->options.text);
    if (report && fclose(report) == 0)
        fprintf(stderr, "%s\n", text);
    free(text);
    if (!written)
        cli_say("%s", error.message);
    else if (!output_is_stream(run->dumps.output))
        cli_say("wrote %s", output_path(run->dumps.output));
    return (!run->heap_snapshot || publish_heap_snapshot(run)) && written;
}

/* Each signal that ends memtrace reaches the command once. Returns one that came twice, or 0. */
static int wait_for_command(struct run *run)
{
    int signal = run->end_signal;
    uint64_t signal_ns = run->end_signal_ns;
    uint64_t start_ns = clock_now_ns();
    sigset_t passed;
    bool unused;

    sigemptyset(&passed);
    for (launch_poll(&run->launch); !run->launch.reaped; launch_poll(&run->launch)) {
        if (signal && signal != SIGUSR1) {
            if (sigismember(&passed, signal))
                return signal;
            sigaddset(&passed, signal);
            if (signal != run->end_signal)
                signals_drop_echo(signal, signal_ns);
            signals_pass_on(&run->signals, run->tracer, signal, signal_ns);
        }
        if (start_ns && clock_now_ns() - start_ns > SECOND_NS) {
            cli_say("waiting for %s (pid %u), which is no longer traced", run->comm, run->pid);
            start_ns = 0;
        }
        signal = signals_wait(&run->signals, -1, &unused);
        signal_ns = clock_now_ns();
    }
    return 0;
}

/* Returns whether the dump had the command as still running. */
static bool record_command_end(struct run *run)
{
    int status = run->launch.wait_status;

    VECTOR_FOR_EACH(process, &run->profile->processes) {
        struct process_facts *facts = &process->facts;

        if (facts->pid == run->pid && facts->ending == ENDING_NONE) {
            facts->ending = WIFSIGNALED(status) ? ENDING_SIGNAL : ENDING_CODE;
            facts->ending_number = WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status);
            return true;
        }
    }
    return false;
}

static int finish_command(struct run *run, bool written)
{
    struct error error;

    tracer_wait_unprobed(run->tracer);

    int impatient_signal = wait_for_command(run);
    if (impatient_signal)
        return STATUS_SIGNAL_BASE + impatient_signal;
    if (record_command_end(run) && written && !output_is_stream(run->dumps.output) &&
        !dump_files_write(&run->dumps, run->profile, &error))
        return cli_fail(&error);
    if (!written)
        return STATUS_FAILED;

    int status = run->launch.wait_status;
    return WIFSIGNALED(status) ? STATUS_SIGNAL_BASE + WTERMSIG(status) : WEXITSTATUS(status);
}

static int execute(struct run *run)
{
    struct error error;
    bool started = start(run, &error);

    if (started)
        trace_until_end(run);
    if (!started || !tracer_stop(run->tracer, &error)) {
        if (run->launch.pid)
            launch_cancel(&run->launch);
        return cli_fail(&error);
    }
    if (run->launch.pid && launch_failed(&run->launch, &error))
        return cli_fail(&error);
    if (run->launch.pid && run->end_signal)
        signals_drop_echo(run->end_signal, run->end_signal_ns);

    bool written = publish(run);
    int verdict = check_conditions(run);
    if (run->launch.pid)
        return finish_command(run, written) ?: verdict;
    return written ? verdict : STATUS_FAILED;
}

int trace_command(int argc, char **argv)
{
    struct run run = {.signals.descriptor = -1};
    struct error error;
    int status =
        trace_options_parse(&run.options, argc, argv, &error) ? execute(&run) : cli_fail(&error);

    profile_destroy(run.profile);
    tracer_destroy(run.tracer);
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
