/* memtrace [top] [OPTIONS] TARGET: trace, then write the dump and print the report. */
#include <sys/wait.h>

#include "cli/connect.h"
#include "cli/name_advice.h"
#include "cli/trace_options.h"
#include "run/run.h"

/* One write, so that the command's own output does not land inside the report. */
static void print_report(const struct profile *profile, const struct text_options *options)
{
    struct text_buffer report;

    text_report_write(text_buffer_open(&report), profile, options);

    AUTO_FREE char *text = text_buffer_close(&report);
    if (*text)
        fprintf(stderr, "%s\n", text);
}

/* The report comes even if the dump fails. Returns whether every file was written. */
static bool publish(struct run *run, const struct run_options *options)
{
    struct error error;
    bool written = run_write_dump(run, &error);
    struct name_advice advice = {.dump_path = written ? run_dump_path(run) : NULL,
                                 .sources = &options->names};
    struct text_options text = name_advice_enable(&advice, options->text);

    print_report(run_profile(run), &text);
    if (!written)
        cli_say("%s", error.message);
    else if (run_dump_path(run) && !text.is_quiet)
        cli_say("wrote %s", run_dump_path(run));
    if (run_write_heap_snapshot(run, &error))
        return written;
    cli_say("%s", error.message);
    return false;
}

/* Returns the command's own status, unless memtrace has failed or has given up waiting. */
static int await_command(struct run *run, bool written)
{
    struct run_command_end end = run_await_command(run);
    struct error error;

    if (end.repeated_signal)
        return STATUS_SIGNAL_BASE + end.repeated_signal;
    if (!written)
        return STATUS_FAILED;
    if (!run_amend_dump(run, &error))
        return cli_fail(&error);
    return WIFSIGNALED(end.wait_status) ? STATUS_SIGNAL_BASE + WTERMSIG(end.wait_status)
                                        : WEXITSTATUS(end.wait_status);
}

static int execute(struct run *run, const struct trace_options *options)
{
    struct error error;

    if (!run_trace(run, &error))
        return cli_fail(&error);

    bool written = publish(run, &options->run);

    run_conclude_watches(run);

    int verdict = view_options_judge(&options->view, run_profile(run));
    if (options->run.command)
        return await_command(run, written) ?: verdict;
    return written ? verdict : STATUS_FAILED;
}

static int trace_with(bool is_top, int argc, char **argv)
{
    struct trace_options options;
    struct error error;
    int status = STATUS_OK;

    if (!trace_options_parse(&options, is_top, argc, argv, &error)) {
        status = cli_fail(&error);
    } else if (options.connects) {
        if (!connect_and_watch(&options.run, &options.listening.address, &error))
            status = cli_fail(&error);
    } else {
        struct run *run = run_create(&options.run, &options.listening, cli_say);

        status = execute(run, &options);
        run_destroy(run);
    }
    trace_options_free(&options);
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
