#include "capture/skipping.h"

#include "capture/blind_spots.h"
#include "object/elf_file.h"
#include "object/leak_checker.h"

/* Its children are followed by ptrace, which a few programs cannot bear. */
static void check_program(struct probing *probing, struct process *process)
{
    AUTO_FREE char *path = NULL;
    int descriptor = proc_open_program(process->anchor, &path);

    if (descriptor < 0)
        return;
    blind_spots_note_privileges(process, descriptor);

    const struct object *program = object_store_obtain(&probing->objects, descriptor, path, NULL);
    process->startup.checks_leaks = (program && leak_checker_is_started_by(program)) ||
                                    proc_has_setting(process->anchor, "LD_PRELOAD=", "asan") ||
                                    proc_has_setting(process->anchor, "LD_PRELOAD=", "liblsan");
    if (program && elf_file_imports(program->elf, "ptrace"))
        process_warn(process, TOPIC_REFUSED_PTRACE,
                     "may be refused ptrace, since memtrace ptraces a skipped program too, to "
                     "follow its children");
}

bool skipping_decide(struct roster *roster, struct probing *probing, struct process *process,
                     const struct process_origin *origin)
{
    const struct capture_options *options = &roster->recording->options;

    if (!program_choice_is_made(options->programs))
        return false;
    if (origin->parent)
        return process->is_skipped = origin->parent->is_skipped;

    uint32_t tid = proc_find_thread(process->pid, 0) ?: process->pid;
    AUTO_FREE char *executable = proc_read_executable(tid);
    string_list command = proc_read_command(tid);
    struct program_names names = {
        executable, command.count ? command.items[0] : origin->comm, {options->folder}};

    process->is_skipped = !program_choice_takes(options->programs, &names);
    if (process->is_skipped && executable && roster->unchosen.count < MAX_UNCHOSEN_PROGRAMS)
        string_list_add_once(&roster->unchosen, executable);
    if (process->is_skipped && process_is_supervised(process))
        check_program(probing, process);
    string_list_free(&command);
    return process->is_skipped;
}
