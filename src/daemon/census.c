#include "daemon/census.h"

#include <fcntl.h>
#include <unistd.h>

#include "proc/procfs.h"
#include "wire/gate.h"

static void add_newcomers(struct census *census)
{
    number_list pids = proc_list_processes();

    VECTOR_FOR_EACH(pid, &pids) {
        if (*pid == 1 || *pid == (uint32_t)getpid() || word_map_find(&census->residents, *pid))
            continue;

        AUTO_FREE char *path = string_format("/proc/%u/statm", *pid);
        int statm = word_map_count(&census->residents) < CENSUS_LIMIT
                        ? open(path, O_RDONLY | O_CLOEXEC)
                        : -1;

        if (statm >= 0)
            word_map_obtain(&census->residents, *pid)->statm = statm;
        else
            census->reached_limit |= access(path, F_OK) == 0;
    }
    vector_free(&pids);
}

static bool carries_gate(uint32_t pid)
{
    AUTO_FREE char *maps = proc_read(pid, "maps", NULL);

    return maps && strstr(maps, "/" GATE_NAME);
}

/*
 * Returns false if it is gone. A gate is looked for one reading after an exec, once it has loaded.
 */
static bool read_resident(struct counted_process *resident, uint64_t least_growth)
{
    char text[160];
    ssize_t size = pread(resident->statm, text, sizeof(text) - 1, 0);

    if (size <= 0)
        return false;
    text[size] = '\0';

    struct proc_resident now = proc_parse_resident(text);

    if (now.code_pages != resident->code_pages)
        *resident =
            (struct counted_process){resident->pid, resident->statm, .code_pages = now.code_pages};
    resident->gain = rise_add(&resident->rise, now.anonymous_bytes, least_growth);
    resident->is_newly_gated =
        resident->rise.count == 2 && now.bytes && carries_gate((uint32_t)resident->pid);
    resident->has_gate |= resident->is_newly_gated;
    return true;
}

void census_take(struct census *census, uint64_t least_growth)
{
    uint32_t last_pid = proc_last_pid();
    number_list gone = {0};
    struct counted_process *resident;

    if (last_pid != census->last_pid || census->has_lost_some)
        add_newcomers(census);
    census->last_pid = last_pid;
    census->count = 0;
    for (size_t cursor = 0; (resident = census_next(census, &cursor));) {
        if (read_resident(resident, least_growth))
            census->count += resident->code_pages > 0;
        else
            vector_push(&gone, (uint32_t)resident->pid);
    }
    VECTOR_FOR_EACH(pid, &gone) {
        resident = word_map_find(&census->residents, *pid);
        close(resident->statm);
        word_map_remove(&census->residents, resident);
    }
    census->has_lost_some = gone.count > 0;
    vector_free(&gone);
}

void census_note_exec(struct census *census, uint32_t pid)
{
    struct counted_process *resident = word_map_find(&census->residents, pid);

    if (resident)
        resident->code_pages = 0;
}

void census_free(struct census *census)
{
    const struct counted_process *resident;

    for (size_t cursor = 0; (resident = census_next(census, &cursor));)
        close(resident->statm);
    word_map_free(&census->residents);
}
