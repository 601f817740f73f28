/* memtrace doctor: the checks that a run makes, with the result of each. */
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/own_program.h"
#include "base/text.h"
#include "capture/target.h"
#include "cli/cli.h"
#include "run/preload.h"
#include "source/uprobes/conflicts.h"
#include "source/uprobes/machine.h"

enum {
    CHILD_LIFE_S = 60
};

static bool handle(void *pids, int key, char *value, struct argp_state *state, struct error *error)
{
    (void)state;
    if (key == 'p')
        return cli_parse_pids(value, pids, error);
    return error_set(error, "doctor takes no argument '%s'; name a process with -p PID", value);
}

static void print_row(const char *verdict, const char *name, const char *text)
{
    printf("%-5s %-12s ", verdict, name);
    text_print(stdout, text);
    putchar('\n');
}

static bool print_result(bool passed, const char *name, const char *when_passed,
                         const struct error *error)
{
    print_row(passed ? "ok" : "FAIL", name, passed ? when_passed : error->message);
    return passed;
}

static bool check_probes(struct programs *programs, uint32_t pid)
{
    struct error error;

    return print_result(conflicts_check(programs, pid, &error), "probes",
                        "no other tracer is in their way", &error);
}

/* Tracing works either way, so a failure is only a note. */
static void check_libc(uint32_t pid)
{
    AUTO_FREE char *result = NULL;
    bool has_passed = target_try_libc(pid, &result);

    if (result)
        print_row(has_passed ? "ok" : "note", "libc", result);
}

static void check_names(uint32_t pid)
{
    string_list results = {0};
    bool has_passed = target_try_names(pid, &results);

    VECTOR_FOR_EACH(result, &results)
        print_row(has_passed ? "ok" : "note", "names", *result);
    string_list_free(&results);
}

static void check_python(uint32_t pid)
{
    AUTO_FREE char *result = NULL;
    bool has_passed = target_try_python(pid, &result);

    if (result)
        print_row(has_passed ? "ok" : "note", "python", result);
}

static void check_sampling(uint32_t pid)
{
    AUTO_FREE char *result = NULL;
    bool has_passed = target_try_sampling(pid, &result);

    print_row(has_passed ? "ok" : "note", "sampling", result);
}

/* Without BPF, nothing else would do. */
static bool check_recording(uint32_t pid, bool lacks_bpf)
{
    AUTO_FREE char *result = NULL;
    bool has_passed = target_try_recording(pid, lacks_bpf, &result);

    print_row(has_passed ? "ok" : lacks_bpf ? "FAIL" : "note", "recording", result);
    return has_passed || !lacks_bpf;
}

/* A child that only waits stands for a command. */
static bool check_without_bpf(void)
{
    pid_t child = fork();

    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        sleep(CHILD_LIFE_S);
        _exit(0);
    }
    if (child < 0)
        return print_result(
            false, "recording", NULL,
            &(struct error){.message = "memtrace cannot start a process; raise `ulimit -u`"});

    bool works = check_recording((uint32_t)child, true);
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    if (works)
        check_libc((uint32_t)getpid());
    return works;
}

/* Only a selection and the daemon cannot do without BPF, so its lack is a note. */
static bool check_bpf(void)
{
    struct error error;
    bool has_bpf = true;

    for (size_t i = 0; i < machine_check_count; i++) {
        const struct machine_check *check = &machine_checks[i];

        if (!has_bpf && check->needs_earlier) {
            print_row("-", check->name, "not checked, because of the note above");
            continue;
        }

        bool has_passed = check->run(&error);
        print_row(has_passed ? "ok" : "note", check->name,
                  has_passed ? check->when_passed : error.message);
        has_bpf &= has_passed;
    }
    return has_bpf;
}

/* Sets `programs` if they can be loaded. */
static bool check_with_bpf(struct programs **programs)
{
    struct error error;
    bool multi_links = machine_has_multi_links();

    *programs = programs_load(&(struct programs_options){.ring_size = 1 << 16,
                                                         .multi_links = multi_links,
                                                         .can_hold = true},
                              &error);

    bool healthy =
        print_result(*programs, "programs", "the kernel accepts memtrace's programs", &error);
    healthy = healthy && check_probes(*programs, (uint32_t)getpid());
    if (healthy)
        check_libc((uint32_t)getpid());
    if (multi_links)
        print_row("ok", "links", "multi-uprobe links work");
    else
        print_row("note", "links",
                  "perf links are used: detaching is slower, and children are traced only with "
                  "--follow; Linux 6.10 has multi-uprobe links");

    AUTO_FREE char *gate = preload_find_gate();
    if (!gate && own_program_is_from_tarball())
        gate = string_copy("--sample splices it, so no library of the tarball's reaches a command");
    print_row(gate ? "ok" : "note", "gate",
              gate
                  ?: GATE_NAME " is missing, so --sample splices the gate into commands too; `make "
                               "install` brings it");
    return healthy;
}

static bool check_process(struct programs *programs, bool has_bpf, uint32_t pid)
{
    AUTO_FREE char *name = string_format("pid %u", pid);
    struct error error;

    if (!print_result(target_check_pid(pid, &error), name, "can be traced", &error))
        return false;

    AUTO_FREE char *allocators = target_describe_allocators(pid);
    if (!allocators)
        error_set(&error, "none that memtrace knows was found; if the program is static and "
                          "stripped, run a build that has its symbols");
    if (!print_result(allocators, "allocator", allocators, &error) ||
        (programs && !check_probes(programs, pid)))
        return false;
    check_libc(pid);
    check_names(pid);
    check_python(pid);
    if (has_bpf)
        check_sampling(pid);
    return check_recording(pid, !has_bpf);
}

int doctor_command(int argc, char **argv)
{
    static const struct argp_option options[] = {
        {"pid", 'p', "PID", 0, "Also check this process", 0},
        {0},
    };
    pid_list pids = {0};
    struct cli_parser parser = {
        "memtrace doctor", NULL,   "Show what works here, what does not, and the fix.",
        {options},         handle, &pids};
    struct error error;
    struct programs *programs = NULL;
    int status = STATUS_OK;

    if (!cli_parse(&parser, argc, argv, &error)) {
        vector_free(&pids);
        return cli_fail(&error);
    }

    bool has_procfs =
        print_result(machine_check_procfs(&error), "/proc", "shows this pid namespace", &error);
    bool has_bpf = has_procfs && check_bpf();
    if (!has_procfs || !(has_bpf ? check_with_bpf(&programs) : check_without_bpf()))
        status = STATUS_FAILED;
    VECTOR_FOR_EACH(pid, &pids) {
        if (!check_process(programs, has_bpf, *pid))
            status = STATUS_FAILED;
    }
    programs_destroy(programs);
    vector_free(&pids);
    return status;
}
