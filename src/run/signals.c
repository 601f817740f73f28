#include "run/signals.h"

#include <errno.h>
#include <poll.h>
#include <sys/param.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "proc/procfs.h"

enum {
    WAIT_MS = 20,
    IDLE_WAIT_MS = 500,
    ECHO_MS = 50,
    SAME_SIGNAL_MS = 250,
    SUSPEND_PATIENCE_MS = 2000,
};

static bool is_ignored(int signal)
{
    struct sigaction action;

    return sigaction(signal, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
}

static bool is_job_control(int signal)
{
    return signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU;
}

bool signals_open(struct signals *signals, struct launch *launch, struct screen *screen,
                  struct inheritance *inheritance, struct error *error)
{
    const struct sigaction by_default = {.sa_handler = SIG_DFL};
    sigset_t handled;

    sigemptyset(&handled);
    sigaddset(&handled, SIGINT);
    sigaddset(&handled, SIGTERM);
    if (!is_ignored(SIGHUP))
        sigaddset(&handled, SIGHUP);
    if (launch)
        sigaddset(&handled, SIGQUIT);

    sigset_t ending = handled;
    sigaddset(&handled, SIGUSR1);
    if (launch || screen)
        sigaddset(&handled, SIGTSTP);
    if (launch) {
        sigaddset(&handled, SIGTTIN);
        sigaddset(&handled, SIGTTOU);
    }

    /* A closed pipe and a file size limit are errors to report, not reasons to die. */
    sigset_t blocked = handled;
    sigaddset(&blocked, SIGCHLD);
    sigaddset(&blocked, SIGPIPE);
    sigaddset(&blocked, SIGXFSZ);
    sigprocmask(SIG_BLOCK, &blocked, &inheritance->signal_mask);
    sigaction(SIGCHLD, &by_default, &inheritance->child_action);

    *signals = (struct signals){.descriptor = signalfd(-1, &handled, SFD_CLOEXEC | SFD_NONBLOCK),
                                .launch = launch,
                                .screen = screen,
                                .lock = PTHREAD_MUTEX_INITIALIZER,
                                .ending = ending};
    return signals->descriptor >= 0 ||
           error_set(error, "cannot receive signals: %s; raise `ulimit -n`", strerror(errno));
}

void signals_close(struct signals *signals)
{
    cleanup_descriptor(&signals->descriptor);
}

static sigset_t only(int signal)
{
    sigset_t set;

    sigemptyset(&set);
    sigaddset(&set, signal);
    return set;
}

/*
 * Ctrl-Z reaches memtrace and the command alike. The command may have a terminal to restore first,
 * and needs its tracer for that, so memtrace stops after it does.
 */
static void follow_suspension(struct signals *signals)
{
    struct launch *launch = signals->launch;
    int signal = signals->suspend_signal;
    struct proc_status status;

    if (!signal)
        return;
    /* memtrace hears of the command's stop only while it is its tracer. */
    if (!launch || launch->stopped || launch->reaped ||
        (proc_read_status(launch->pid, &status) && status.state == 'T')) {
        sigset_t set = only(signal);

        if (signals->screen)
            screen_hide(signals->screen, true);

        raise(signal);
        pthread_sigmask(SIG_UNBLOCK, &set, NULL);
        pthread_sigmask(SIG_BLOCK, &set, NULL);
        if (signals->screen)
            screen_hide(signals->screen, false);
    } else if (clock_now_ns() < signals->suspend_deadline_ns) {
        return;
    }
    signals->suspend_signal = 0;
}

/* Returns 0 if none is pending. */
static int receive(struct signals *signals)
{
    struct signalfd_siginfo received = {0};

    pthread_mutex_lock(&signals->lock);
    if (read(signals->descriptor, &received, sizeof(received)) == sizeof(received) &&
        sigismember(&signals->ending, (int)received.ssi_signo)) {
        const uint64_t bit = UINT64_C(1) << received.ssi_signo;

        signals->endings++;
        signals->awaits_echo = true;
        signals->typed &= ~bit;
        signals->shared &= ~bit;
        if (received.ssi_code == SI_KERNEL && received.ssi_signo != SIGHUP)
            signals->typed |= bit;
        /* A command that is slow to wake takes its copy only once it is no longer watched. */
        if (signals->launch &&
            proc_has_pending_signal(signals->launch->pid, (int)received.ssi_signo))
            signals->shared |= bit;
    }
    pthread_mutex_unlock(&signals->lock);
    return (int)received.ssi_signo;
}

static unsigned count_interruptions(void *context)
{
    struct signals *signals = context;
    sigset_t pending;

    pthread_mutex_lock(&signals->lock);
    sigpending(&pending);
    sigandset(&pending, &pending, &signals->ending);

    unsigned count = signals->endings + (!signals->awaits_echo && !sigisemptyset(&pending));
    pthread_mutex_unlock(&signals->lock);
    return count;
}

struct interruptions signals_interruptions(struct signals *signals)
{
    return (struct interruptions){count_interruptions, signals};
}

int signals_wait(struct signals *signals, int other, bool is_idle, bool *other_ready)
{
    struct pollfd sources[] = {{signals->descriptor, POLLIN, 0}, {other, POLLIN, 0}};

    follow_suspension(signals);
    poll(sources, ARRAY_LENGTH(sources),
         is_idle && !signals->suspend_signal ? IDLE_WAIT_MS : WAIT_MS);
    *other_ready = sources[1].revents != 0;

    int signal = receive(signals);
    if (!is_job_control(signal))
        return signal;
    signals->suspend_signal = signal;
    signals->suspend_deadline_ns = clock_now_ns() + SUSPEND_PATIENCE_MS * MILLISECOND_NS;
    return 0;
}

int signals_wait_until(struct signals *signals, uint64_t time_ns)
{
    uint64_t left_ns = time_ns - MIN(clock_now_ns(), time_ns);
    struct timespec left = {(time_t)(left_ns / SECOND_NS), (long)(left_ns % SECOND_NS)};

    ppoll(&(struct pollfd){signals->descriptor, POLLIN, 0}, 1, &left, NULL);
    return receive(signals);
}

void signals_drop_echo(struct signals *signals, struct received_signal signal)
{
    uint64_t waited = clock_now_ns() - signal.time_ns;
    sigset_t set = only(signal.number);

    if (waited < ECHO_MS * MILLISECOND_NS)
        clock_sleep_ns(ECHO_MS * MILLISECOND_NS - waited);
    sigtimedwait(&set, NULL, &(struct timespec){0});
    pthread_mutex_lock(&signals->lock);
    signals->awaits_echo = false;
    pthread_mutex_unlock(&signals->lock);
}

void signals_pass_on(const struct signals *signals, const struct tracer *tracer,
                     struct received_signal signal)
{
    uint64_t signalled_ns = tracer_command_signalled_ns(tracer, signal.number);
    bool has_it = signalled_ns && signalled_ns + SAME_SIGNAL_MS * MILLISECOND_NS >= signal.time_ns;

    has_it |= signals->shared >> signal.number & 1;
    has_it |=
        (signals->typed >> signal.number & 1) && getpgid((pid_t)signals->launch->pid) == getpgrp();
    if (!has_it && !signals->launch->reaped)
        kill((pid_t)signals->launch->pid, signal.number);
}
