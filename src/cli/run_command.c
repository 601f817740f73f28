#include <sys/wait.h>

#include "base/clock.h"
#include "cli/run.h"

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
                signals_drop_echo(&run->signals, signal, signal_ns);
            signals_pass_on(&run->signals, run->tracer, signal, signal_ns);
            if (run->match_stop && run->match_stop->pid == run->pid)
                kill((pid_t)run->pid, SIGCONT);
        }
        if (start_ns && !run->match_stop && clock_now_ns() - start_ns > SECOND_NS) {
            cli_say("waiting for %s (pid %u), which is no longer traced", run->comm, run->pid);
            start_ns = 0;
        }
        command_output_replay(&run->view.output);
        signal = signals_wait(&run->signals, -1, false, &unused);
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

int run_finish_command(struct run *run, bool written)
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
