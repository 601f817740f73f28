/* The second memtrace of capture/libc_trial.h. It is no command for users. */
#include <fcntl.h>
#include <linux/capability.h>
#include <poll.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/embedded.h"
#include "capture/libc_trial.h"
#include "cli/cli.h"
#include "proc/procfs.h"
#include "run/descriptor_limit.h"
#include "source/uprobes/machine.h"
#include "trial/trial.h"

enum {
    PATIENCE_MS = 5000,
    RING_SIZE = 1 << 20,
    NOBODY = 65534,
    UNTRIED = LIBC_MISJUDGES_FREES | LIBC_MISJUDGES_LEAKS | LIBC_UNTRIED,
};

/* The Makefile builds it from src/trial. */
EMBED_FILE(trial_program, "trial-program");

static void ignore_notice(void *context, const char *text)
{
    (void)context;
    (void)text;
}

static unsigned judge(const struct profile *profile)
{
    const uint64_t leaked_bytes = (uint64_t)TRIAL_THREADS * TRIAL_LOST_BYTES_PER_THREAD;
    const struct profile_process *process = profile->processes.items;

    if (profile->processes.count != 1 || process->facts.ending != ENDING_CODE ||
        process->facts.ending_number != 0 || process->figures.dropped_events)
        return UNTRIED;

    struct scan_figures scan = profile_process_scan(process);
    bool has_missed_calls = process->figures.untracked_frees || !process->facts.allocators.count;

    return (has_missed_calls || process->findings.count ? LIBC_MISJUDGES_FREES : 0) +
           (has_missed_calls || scan_leaked_bytes(&scan) != leaked_bytes ? LIBC_MISJUDGES_LEAKS
                                                                         : 0);
}

static unsigned trace(struct launch *launch, enum via via, bool lacks_bpf, struct error *error)
{
    struct tracer *tracer =
        tracer_start(&(struct tracer_options){.capture = {.ring_size = RING_SIZE,
                                                          .via = via,
                                                          .lacks_bpf = lacks_bpf,
                                                          .launches = true,
                                                          .scans = true,
                                                          .keep_ptrace = true,
                                                          .trusts_libc = true},
                                              .launch = launch,
                                              .on_notice = ignore_notice},
                     error);
    unsigned faults = UNTRIED;

    if (tracer &&
        poll(&(struct pollfd){tracer_descriptor(tracer), POLLIN, 0}, 1, PATIENCE_MS) > 0 &&
        tracer_finish(tracer, error)) {
        struct profile *profile = tracer_profile(tracer, false);

        faults = judge(profile);
        profile_destroy(profile);
    }
    tracer_destroy(tracer);
    return faults;
}

static unsigned try_by(const struct launch_request *request, enum via via, bool lacks_bpf)
{
    struct launch launch = {0};
    struct error error;

    if (!launch_prepare(&launch, request, &error))
        return UNTRIED;

    unsigned faults = trace(&launch, via, lacks_bpf, &error);
    launch_cancel(&launch);
    return faults;
}

/*
 * The libc may be a container's, so its code is confined, and not run as root. But a root without
 * CAP_SYS_PTRACE, as in a container, can trace only its own processes.
 */
int try_libc_command(int argc, char **argv)
{
    const ssize_t size = trial_program_end - trial_program;
    AUTO_CLOSE int program = memfd_create("trial", 0);
    AUTO_CLOSE int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    AUTO_FREE char *loader = string_format("/proc/self/fd/%d", LIBC_TRIAL_LOADER);
    AUTO_FREE char *libc = string_format("/proc/self/fd/%d", LIBC_TRIAL_LIBC);
    AUTO_FREE char *path = string_format("/proc/self/fd/%d", program);
    const struct user nobody = {.uid = NOBODY, .gid = NOBODY};
    struct inheritance inheritance = {.child_action.sa_handler = SIG_DFL};
    struct error error;
    struct launch_request request = {
        loader,
        (char *[]){loader, "--preload", libc, path, NULL},
        geteuid() == 0 && proc_has_own_capability(CAP_SYS_PTRACE) ? &nobody : NULL,
        &inheritance,
        {nothing, nothing, nothing},
        &(string_list){0},
        .is_confined = true};
    sigset_t child_signal;

    (void)argc;
    (void)argv;
    sigemptyset(&child_signal);
    sigaddset(&child_signal, SIGCHLD);
    sigprocmask(SIG_SETMASK, &child_signal, NULL);
    signal(SIGCHLD, SIG_DFL);
    inheritance.open_files = descriptor_limit_raise();
    if (write(program, trial_program, (size_t)size) != size)
        return UNTRIED;

    bool lacks_bpf = !machine_can_trace(&error);
    unsigned by_gate = try_by(&request, VIA_GATE, lacks_bpf);
    if (lacks_bpf)
        return (int)by_gate;
    /* A libc that cannot have the gate keeps its probes. */
    return (int)(try_by(&request, VIA_UPROBES, false) | (by_gate == UNTRIED ? 0 : by_gate));
}
