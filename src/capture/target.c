#include "capture/target.h"

#include <errno.h>
#include <unistd.h>

#include "arch/arch.h"
#include "base/text.h"
#include "base/units.h"
#include "capture/libc_trial.h"
#include "capture/runtime_advice.h"
#include "object/go_table.h"
#include "object/probe_plan.h"
#include "proc/maps.h"
#include "source/gate/splice.h"
#include "source/gate/survey.h"
#include "stack/mapped_files.h"
#include "stack/python_runtime.h"
#include "stack/runtimes.h"

bool target_check_program(const struct object *program, struct error *error)
{
    const char *name = path_basename(program->path);

    switch (program->kind) {
    case OBJECT_32_BIT:
        return error_set(error, "%s is a 32-bit program; use a 64-bit build, or valgrind", name);
    case OBJECT_FOREIGN:
        return error_set(error, "%s is not an " ARCH_NAME " program; trace an " ARCH_NAME " build",
                         name);
    case OBJECT_GO:
        return go_table_links_c(program) ||
               error_set(error,
                         "%s is a Go program without cgo, so it never calls malloc; profile its "
                         "heap with runtime/pprof or net/http/pprof, or see where its resident "
                         "memory is with `memtrace inspect -p PID`",
                         name);
    default:
        return true;
    }
}

static bool check_program_file(int descriptor, const char *path, bool allows_go,
                               struct error *error)
{
    struct object *program = object_create(descriptor, path, NULL);
    bool usable = (allows_go && program->kind == OBJECT_GO) || target_check_program(program, error);

    object_destroy(program);
    return usable;
}

static bool check_process(uint32_t pid, bool allows_go, struct error *error)
{
    struct proc_status status;

    if (!proc_read_status(pid, &status))
        return error_set(error, "there is no process with pid %u; find its pid with `pgrep NAME`",
                         pid);
    if (status.tgid != pid)
        return error_set(error, "%u is a thread of process %u; use -p %u", pid, status.tgid,
                         status.tgid);
    if (pid == (uint32_t)getpid())
        return error_set(error, "pid %u is memtrace itself; give the pid of another process", pid);

    /* The leader may have exited before the other threads. */
    uint32_t tid = proc_find_thread(pid, 0);
    if (!tid && (status.state == 'Z' || status.state == 'X'))
        return error_set(error, "process %u has already exited; give the pid of a running one",
                         pid);
    if (!tid)
        return error_set(error,
                         "pid %u is a kernel thread, which has no heap; give the pid of an "
                         "ordinary process",
                         pid);

    AUTO_FREE char *path = NULL;
    int descriptor = proc_open_program(tid, &path);
    if (descriptor < 0)
        return error_set(error,
                         "cannot inspect process %u: %s; run memtrace as root, with sudo, or add "
                         "CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH",
                         pid, strerror(errno));
    return check_program_file(descriptor, path, allows_go, error);
}

bool target_check_pid(uint32_t pid, struct error *error)
{
    return check_process(pid, false, error);
}

bool target_check_process(uint32_t pid, struct error *error)
{
    return check_process(pid, true, error);
}

char *target_describe_allocators(uint32_t pid)
{
    struct mapped_files *files = mapped_files_open(pid, NULL);
    char *list = NULL;

    VECTOR_FOR_EACH(object, &files->store.objects) {
        VECTOR_FOR_EACH(name, &probe_plan_for(*object)->allocators) {
            AUTO_FREE char *before = list;

            list = string_format("%s%s%s in %s", before ? before : "", before ? ", " : "", *name,
                                 (*object)->path);
        }
    }
    mapped_files_close(files);
    return list;
}

bool target_try_libc(uint32_t pid, char **result)
{
    struct mapped_files *files = mapped_files_open(pid, NULL);
    struct object *libc = libc_trial_subject(&files->code);
    unsigned version = libc ? probe_plan_for(libc)->glibc_version : 0;
    unsigned faults = version >= OLDEST_TRIABLE_GLIBC ? libc_trial_run(&files->code, libc) : 0;

    *result = NULL;
    if (faults)
        *result = libc_trial_describe(libc, faults);
    else if (version >= OLDEST_TRIABLE_GLIBC)
        *result = string_format("a trial program gets the right verdicts with glibc 2.%u", version);
    mapped_files_close(files);
    return !faults;
}

bool target_try_names(uint32_t pid, string_list *results)
{
    struct mapped_files *files = mapped_files_open(pid, NULL);
    struct runtime_setup setup = runtime_setup_read(pid, runtime_of_process(&files->code));
    struct perf_map map = {0};

    perf_map_begin(&map, pid, files->code.files, false);

    AUTO_FREE char *on_options = runtime_advice_on_options(setup);
    AUTO_FREE char *on_map = runtime_advice_on_map(
        setup, &map, map.state > PERF_MAP_ABSENT && map.state < PERF_MAP_READ);

    if (on_options)
        vector_push(results, string_copy(on_options));
    if (on_map)
        vector_push(results, string_format(RUNTIME_ADVICE_SUBJECT "%s", on_map));
    if (!results->count && map.state == PERF_MAP_READ)
        vector_push(results,
                    string_format(PERF_MAP_PATH " names %s of generated code", map.inner_pid,
                                  format_counted(map.labels.labels.count, "piece").text));
    perf_map_free(&map);
    mapped_files_close(files);
    return !on_options && !on_map;
}

bool target_try_python(uint32_t pid, char **result)
{
    struct mapped_files *files = mapped_files_open(pid, NULL);
    struct python_runtime python = python_runtime_find(&files->code);

    if (python.obstacle)
        *result = string_format("it runs %s, whose frames cannot be read", python.obstacle);
    else if (python.minor)
        *result = string_format("the lines of Python 3.%u can be named, %s", python.minor,
                                python.tables[PYTHON_OBJECTS] ? "and the gate can see its objects"
                                                              : "but its objects cannot be seen");
    mapped_files_close(files);
    return python.tables[PYTHON_OBJECTS];
}

/* Returns why a gate cannot be spliced in, or NULL. The caller frees it. */
static char *rehearse_splice(uint32_t pid, const struct probe_policy *policy, bool *carries)
{
    struct mapped_files *files = mapped_files_open(pid, policy);
    struct gate_survey survey = gate_survey_take(&files->code, NULL);
    struct splice_request request = {pid, &files->code, .wants_all = policy->may_record,
                                     .is_rehearsal = true};
    struct splice *splice = splice_create();
    struct error error;

    *carries = policy->sampling && survey.carried && !survey.bypass && !survey.has_other_callers;

    const char *reason = *carries ? NULL
                         : splice_update(splice, &request, &error) == SPLICE_DONE
                             ? splice_first_refusal(splice)
                             : error.message;
    char *obstacle = reason ? string_copy(reason) : NULL;
    splice_destroy(splice, pid);
    mapped_files_close(files);
    return obstacle;
}

bool target_try_sampling(uint32_t pid, char **result)
{
    bool carries;
    AUTO_FREE char *obstacle =
        rehearse_splice(pid, &(struct probe_policy){.sampling = true}, &carries);

    *result = obstacle
                  ? string_format("--sample would trap at each call, which costs microseconds, "
                                  "since %s",
                                  obstacle)
                  : string_copy(carries ? "--sample can wake the gate that it carries"
                                        : "--sample can splice the gate into it");
    return !obstacle;
}

bool target_try_recording(uint32_t pid, bool lacks_bpf, char **result)
{
    bool carries;
    AUTO_FREE char *obstacle = rehearse_splice(
        pid, &(struct probe_policy){.may_record = true, .lacks_bpf = lacks_bpf}, &carries);

    *result =
        !obstacle ? string_copy("the gate can record each call")
        : lacks_bpf
            ? string_format(TARGET_WITHOUT_GATE, obstacle)
            : string_format("its probes would stay, even if they slow it down, since %s", obstacle);
    return !obstacle;
}

static bool refuse_command(const char *name, int cause, struct error *error)
{
    error_set_cause(error, cause, "cannot run %s: %s; name an executable file, or `chmod +x` it",
                    name, strerror(cause));
    error->kind = ERROR_COMMAND_UNUSABLE;
    return false;
}

static bool check_executable(const char *path, struct error *error)
{
    struct stat status;

    if (stat(path, &status) != 0)
        return refuse_command(path, errno, error);
    if (S_ISDIR(status.st_mode))
        return refuse_command(path, EISDIR, error);
    return (S_ISREG(status.st_mode) && access(path, X_OK) == 0) ||
           refuse_command(path, EACCES, error);
}

static char *search_path(const char *name, struct error *error)
{
    AUTO_FREE char *folders = string_copy(getenv("PATH") ?: "/usr/bin:/bin");
    int cause = ENOENT;

    for (char *rest = folders; rest && *name;) {
        const char *folder = strsep(&rest, ":");
        char *path = string_format("%s/%s", *folder ? folder : ".", name);

        if (check_executable(path, error))
            return path;
        if (error->cause == EACCES && access(path, F_OK) == 0)
            cause = EACCES;
        free(path);
    }
    refuse_command(name, cause, error);
    return NULL;
}

char *target_find_command(const char *name, struct error *error)
{
    bool is_path = strchr(name, '/') != NULL;
    char *path = !is_path                        ? search_path(name, error)
                 : check_executable(name, error) ? string_copy(name)
                                                 : NULL;

    if (path && check_program_file(file_open_own(path), path, false, error))
        return path;
    if (!path && (error->cause == ENOENT || error->cause == ENOTDIR)) {
        bool is_here = !is_path && check_executable(name, error);

        error_set(error, "%s: command not found; %s", name,
                  is_here ? "write ./ before a program in this folder"
                          : "check the name, or give its full path");
        error->kind = ERROR_COMMAND_MISSING;
    }
    free(path);
    return NULL;
}
