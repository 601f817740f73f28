#include "daemon/census.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/clock.h"
#include "proc/procfs.h"
#include "wire/gate.h"
#include "wire/spliced.h"

static void add_newcomers(struct census *census)
{
    number_list pids = proc_list_processes();

    VECTOR_FOR_EACH(pid, &pids) {
        if (*pid == 1 || *pid == (uint32_t)getpid() || word_map_find(&census->processes, *pid))
            continue;

        AUTO_FREE char *path = string_format("/proc/%u/statm", *pid);
        int statm = word_map_count(&census->processes) < CENSUS_LIMIT
                        ? open(path, O_RDONLY | O_CLOEXEC)
                        : -1;

        if (statm >= 0)
            word_map_obtain(&census->processes, *pid)->statm = statm;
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
 * The kernel counts a spliced gate and its buffer as shared memory of the process. Reading smaps
 * walks the page tables, so that is done only where there is such a gate.
 */
static uint64_t spliced_gate_bytes(uint32_t pid)
{
    static const char name[] = " " SPLICED_PATH_PREFIX SPLICED_FILE_PREFIX;
    static const char key[] = "\nRss:";
    AUTO_FREE char *maps = proc_read(pid, "maps", NULL);
    AUTO_FREE char *details = maps && strstr(maps, name) ? proc_read(pid, "smaps", NULL) : NULL;
    uint64_t bytes = 0;

    for (const char *at = details; at && (at = strstr(at, name)) && (at = strstr(at, key));)
        bytes += strtoull(at + strlen(key), NULL, 10) * 1024;
    return bytes;
}

/* Only status tells shared memory from files. It costs more, so it is read when their sum moves. */
static struct gain read_shared(struct counted_process *process, uint64_t backed_bytes,
                               uint64_t least_growth)
{
    uint32_t pid = (uint32_t)process->pid;
    struct proc_status status;

    if (backed_bytes != process->backed_bytes && proc_read_status(pid, &status)) {
        process->backed_bytes = backed_bytes;
        process->shared_bytes = status.memory.shared;
    }

    struct gain gain = rise_add(&process->shared, process->shared_bytes, least_growth);

    if (!gain.bytes || clock_now_ns() < process->next_case_ns ||
        gain.bytes < least_growth + spliced_gate_bytes(pid))
        return (struct gain){0};
    return gain;
}

static double gain_per_reading(struct gain gain)
{
    return gain.bytes ? (double)gain.bytes / (double)gain.samples : 0;
}

/*
 * Returns false if it is gone. A gate is looked for one reading after an exec, once it has loaded.
 */
static bool take_reading(struct counted_process *process, uint64_t least_growth)
{
    char text[160];
    ssize_t size = pread(process->statm, text, sizeof(text) - 1, 0);

    if (size <= 0)
        return false;
    text[size] = '\0';

    struct proc_resident now = proc_parse_resident(text);

    if (now.code_pages != process->code_pages)
        *process =
            (struct counted_process){process->pid, process->statm, .code_pages = now.code_pages};

    struct gain anonymous = rise_add(&process->anonymous, now.anonymous_bytes, least_growth);
    struct gain shared = read_shared(process, now.bytes - now.anonymous_bytes, least_growth);

    process->gains_shared = gain_per_reading(shared) > gain_per_reading(anonymous);
    process->gain = process->gains_shared ? shared : anonymous;
    process->is_newly_gated =
        process->anonymous.count == 2 && now.bytes && carries_gate((uint32_t)process->pid);
    process->has_gate |= process->is_newly_gated;
    return true;
}

void census_take(struct census *census, uint64_t least_growth)
{
    uint32_t last_pid = proc_last_pid();
    number_list gone = {0};
    struct counted_process *process;

    if (last_pid != census->last_pid || census->has_lost_some)
        add_newcomers(census);
    census->last_pid = last_pid;
    census->count = 0;
    for (size_t cursor = 0; (process = census_next(census, &cursor));) {
        if (take_reading(process, least_growth))
            census->count += process->code_pages > 0;
        else
            vector_push(&gone, (uint32_t)process->pid);
    }
    VECTOR_FOR_EACH(pid, &gone) {
        process = word_map_find(&census->processes, *pid);
        close(process->statm);
        word_map_remove(&census->processes, process);
    }
    census->has_lost_some = gone.count > 0;
    vector_free(&gone);
}

void census_note_exec(struct census *census, uint32_t pid)
{
    struct counted_process *process = word_map_find(&census->processes, pid);

    if (process)
        process->code_pages = 0;
}

void census_free(struct census *census)
{
    const struct counted_process *process;

    for (size_t cursor = 0; (process = census_next(census, &cursor));)
        close(process->statm);
    word_map_free(&census->processes);
}
