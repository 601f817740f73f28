#include "run/run_target.h"

#include "base/text.h"
#include "base/units.h"
#include "capture/target.h"
#include "proc/procfs.h"
#include "source/uprobes/machine.h"

/* Without BPF each process gets a gate, which a selection does only if the user asks for it. */
static bool check_machine(struct run_target *target, const struct run_options *options,
                          struct error *error)
{
    target->lacks_bpf = !machine_can_trace(error);
    if (!target->lacks_bpf)
        return true;
    return (options->via == VIA_GATE || (options->via == VIA_AUTO && !options->selects)) &&
           machine_check_procfs(error);
}

bool run_target_check(struct run_target *target, const struct run_options *options,
                      struct error *error)
{
    if (options->command) {
        target->command_path = target_find_command(options->command[0], error);
        target->comm = string_copy(path_basename(options->command[0]));
        if (target->command_path && options->user_name)
            target->user = user_find(options->user_name, error);
        return target->command_path && (!options->user_name || target->user) &&
               check_machine(target, options, error);
    }
    if (!check_machine(target, options, error))
        return false;
    if (options->selects) {
        const struct selection *selection = &options->selection;

        target->pid = (uint32_t)getpid();
        target->comm = string_copy(selection->comms.count ? selection->comms.items[0]
                                   : selection->cgroup    ? path_basename(selection->cgroup)
                                                          : "all");
        return true;
    }
    VECTOR_FOR_EACH(pid, &options->pids) {
        if (!target_check_pid(*pid, error))
            return false;
    }
    target->pid = options->pids.items[0];
    target->comm = proc_read_comm(target->pid) ?: string_copy("unknown");
    return true;
}

char *run_target_describe(const struct run_target *target, const struct run_options *options,
                          size_t processes)
{
    if (options->selects)
        return string_format("%s, and %s later", format_counted(processes, "process").text,
                             options->selection.comms.count || options->selection.cgroup
                                 ? "any that match"
                                 : "any that start");
    if (options->pids.count && processes > 1)
        return string_format("%s (pid %u) and %zu more", target->comm, target->pid, processes - 1);
    return string_format("%s (pid %u)", target->comm, target->pid);
}

void run_target_free(struct run_target *target)
{
    user_destroy(target->user);
    free(target->command_path);
    free(target->comm);
}
