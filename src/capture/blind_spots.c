#include "capture/blind_spots.h"

#include <linux/capability.h>
#include <unistd.h>

#include "base/text.h"
#include "capture/libc_trial.h"
#include "object/frame_table.h"
#include "stack/runtimes.h"

static bool avoids_slices(uint32_t tid)
{
    return proc_has_setting(tid, "G_SLICE=", "always-malloc") ||
           proc_has_setting(tid, "G_SLICE=", "=all");
}

static void check_libc(struct process *process, struct object *libc)
{
    if (!libc->was_tried)
        libc->trial_faults = libc_trial_run(&process->space.code, libc);
    libc->was_tried = true;
    if (!libc->trial_faults)
        return;

    AUTO_FREE char *note = libc_trial_describe(libc, libc->trial_faults);
    string_list_add_once(&process->facts->notes, note);
    if (libc->trial_faults & LIBC_MISJUDGES_LEAKS)
        process->scan.obstacle = "its glibc has not passed memtrace's trial";
    if (libc->trial_faults & LIBC_MISJUDGES_FREES)
        process->facts->withholds_findings = true;
}

static void check_runtime(struct process *process, enum runtime runtime)
{
    if (process->runtime.runtime || !runtime_generates_code(runtime))
        return;
    process->runtime = runtime_setup_read(process->anchor, runtime);

    AUTO_FREE char *advice = runtime_advice_on_options(process->runtime);
    if (advice)
        string_list_add_once(&process->facts->notes, advice);
    if (process->runtime.interprets_java)
        string_list_add_once(&process->facts->notes,
                             "a Java method shows as Interpreter until it is compiled, after some "
                             "hundred calls; with -Xcomp -XX:-Inline, each has its name at once");
}

/* The source copies a goroutine's stack only if it knows where Go calls C. */
static void check_go(struct process *process, struct object *object)
{
    const struct go_table *table = frame_table_go(object);

    string_list_add_once(&process->facts->notes,
                         "only what C allocates is traced; for Go's own heap, use runtime/pprof");
    if (!table->c_call)
        string_list_add_once(&process->facts->notes,
                             "Go's table of functions was not found, so stacks may be cut where Go "
                             "calls C; build it with Go 1.18 or later, and keep its symbols");
    VECTOR_FOR_EACH(module, &process->space.code.modules) {
        if (module->object == object && table->c_call && process->space.go_call)
            *process->space.go_call = module->bias + table->c_call;
    }
}

void blind_spots_note(struct process *process, struct object *object)
{
    const struct probe_plan *plan = probe_plan_for(object);
    const struct capture_options *options = &process->recording->options;
    string_list *notes = &process->facts->notes;

    /* A sampled trace gives neither of the verdicts that are at stake. */
    if (plan->glibc_version > NEWEST_KNOWN_GLIBC && !options->trusts_libc &&
        !options->sample_interval)
        check_libc(process, object);
    if (object->descriptor < 0 && object->path[0] == '/' && geteuid() != 0)
        string_list_add_once(notes,
                             "some of its files cannot be opened, and have no probes and no names; "
                             "run as root, or add CAP_DAC_READ_SEARCH and CAP_CHECKPOINT_RESTORE");
    check_runtime(process, runtime_of_object(object));
    if (object->kind == OBJECT_GO)
        check_go(process, object);
    if (plan->checks_leaks) {
        process->startup.checks_leaks = true;
        string_list_add_once(notes, "its heap is a sanitizer's, which memtrace does not see");
    }
    if (plan->has_slices && !avoids_slices(process->anchor))
        string_list_add_once(notes,
                             "this GLib cuts small objects out of larger blocks, which hides "
                             "their leaks; start the program with G_SLICE=always-malloc");
    /* Python has a mimalloc from 3.13 on, which its usual builds do not use unless told to. */
    if (plan->partial_allocator &&
        (!plan->python.is_interpreter || *plan->python.obstacle ||
         proc_has_setting(process->anchor, "PYTHONMALLOC=", "mimalloc"))) {
        AUTO_FREE char *note = string_format(
            "%s has %s built in, without the symbols that memtrace needs; that allocator's blocks "
            "are not seen, and its memory counts as mapped",
            path_basename(object->path), plan->partial_allocator);

        string_list_add_once(notes, note);
    }
}

/* The kernel raises no privileges under a tracer that has none. */
void blind_spots_note_privileges(struct process *process, int program)
{
    static const char advice[] = "is set-user-ID, and runs without its privileges while memtrace "
                                 "ptraces it; run memtrace as root, or add --no-follow --no-scan";
    struct stat file;

    if (!process_is_supervised(process) || fstat(program, &file) != 0 ||
        !(file.st_mode & S_ISUID) || file.st_uid == geteuid() ||
        proc_has_own_capability(CAP_SYS_PTRACE) || proc_has_own_capability(CAP_SETUID))
        return;
    process_warn(process, TOPIC_SET_USER_ID, advice);
}
