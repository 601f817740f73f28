#include "run/command.h"

#include <sys/wait.h>

#include "base/clock.h"
#include "run/preload.h"

bool command_prepare(struct launch *launch, struct launch_request request, bool with_gate,
                     const struct command_output *output, say_function *say, struct error *error)
{
    string_list variables = {0};
    struct error warning;

    if (with_gate && !preload_add_variables(&variables, request.user, &warning))
        say("%s", warning.message);
    request.variables = &variables;
    command_output_streams(output, request.streams);

    bool prepared = launch_prepare(launch, &request, error);
    string_list_free(&variables);
    return prepared;
}

/* The echo of the signal that ended the run has been dropped already. */
static void pass_on(const struct command_wait *wait, struct received_signal signal)
{
    if (signal.number != wait->end.number)
        signals_drop_echo(wait->signals, signal);
    signals_pass_on(wait->signals, wait->tracer, signal);
    if (wait->match_stop && wait->match_stop->pid == wait->launch->pid)
        kill((pid_t)wait->launch->pid, SIGCONT);
}

int command_await(const struct command_wait *wait)
{
    struct launch *launch = wait->launch;
    struct received_signal signal = wait->end;
    uint64_t start_ns = clock_now_ns();
    sigset_t passed;
    bool unused;

    sigemptyset(&passed);
    for (launch_poll(launch); !launch->reaped; launch_poll(launch)) {
        if (signal.number && signal.number != SIGUSR1) {
            if (sigismember(&passed, signal.number))
                return signal.number;
            sigaddset(&passed, signal.number);
            pass_on(wait, signal);
        }
        if (start_ns && !wait->match_stop && clock_now_ns() - start_ns > SECOND_NS) {
            wait->say("waiting for %s (pid %u), which is no longer traced", wait->comm,
                      launch->pid);
            start_ns = 0;
        }
        command_output_replay(wait->output);
        signal.number = signals_wait(wait->signals, -1, false, &unused);
        signal.time_ns = clock_now_ns();
    }
    return 0;
}

bool command_record_end(const struct launch *launch, struct profile *profile)
{
    int status = launch->wait_status;

    VECTOR_FOR_EACH(process, &profile->processes) {
        struct process_facts *facts = &process->facts;

        if (facts->pid == launch->pid && facts->ending == ENDING_NONE) {
            facts->ending = WIFSIGNALED(status) ? ENDING_SIGNAL : ENDING_CODE;
            facts->ending_number = WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status);
            return true;
        }
    }
    return false;
}
