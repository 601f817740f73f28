#include "capture/scan_forecast.h"

#include <sys/param.h>

#include "base/budget.h"
#include "base/clock.h"
#include "base/units.h"

enum {
    NOTICEABLE_MS = 100,
    NOTICEABLE_AT_EXIT_MS = 2000,

    /* What a pause takes, on memory without pointers and on memory that is full of them. */
    LEAST_NS_PER_KIB = 250,
    MOST_NS_PER_KIB = 4000,
    LEAST_NS_PER_BLOCK = 40,
    MOST_NS_PER_BLOCK = 200,

    /* A scan's own memory. A last one frees the ledger's table, unless a fork shares that. */
    BYTES_PER_BLOCK = 30,
    BYTES_PER_BLOCK_AT_LAST = 4,
};

bool scan_forecast_refuse_memory(struct error *error)
{
    return error_set(error, "that needs more memory than memtrace may use; its --max-memory is %s",
                     format_size(budget_limit()).text);
}

static void tell_of_pause(const struct process *process, uint64_t bytes, uint64_t least_ns,
                          uint64_t most_ns)
{
    const struct recording *recording = process->recording;
    uint64_t limit_ns = recording->options.max_pause_ns;
    AUTO_FREE char *end = limit_ns ? string_format("it is resumed after %s at the latest",
                                                   format_duration(limit_ns).text)
                                   : string_copy("Ctrl-C resumes it");
    AUTO_FREE char *news =
        string_format("pausing %s (pid %u) to scan %s, for an estimated %s to %s; %s",
                      process->facts->comm, process->pid, format_size(bytes).text,
                      format_duration(least_ns).text, format_duration(most_ns).text, end);

    recording->sink.notice(recording->sink.context, news);
}

bool scan_forecast_check(const struct process *process, bool is_dying, bool frees_table,
                         struct error *error)
{
    uint64_t limit_ns = process->recording->options.max_pause_ns;
    uint64_t blocks = process_heap_state(process).blocks;
    struct proc_status status = {0};

    if (process->scan.obstacle)
        return error_set(error, "%s", process->scan.obstacle);
    if (!budget_has_room(blocks * (frees_table ? BYTES_PER_BLOCK_AT_LAST : BYTES_PER_BLOCK)))
        return scan_forecast_refuse_memory(error);
    /* Without a block, traced or older, there is usually nothing to look for. */
    if (blocks || !process->facts->from_start)
        proc_read_status(process->anchor, &status);

    uint64_t data_bytes = proc_memory_data(&status.memory);
    uint64_t bytes = data_bytes - MIN(data_bytes, process_buffer_bytes(process));
    uint64_t least_ns = bytes / 1024 * LEAST_NS_PER_KIB + blocks * LEAST_NS_PER_BLOCK;
    uint64_t most_ns = bytes / 1024 * MOST_NS_PER_KIB + blocks * MOST_NS_PER_BLOCK;
    if (limit_ns && least_ns > 2 * limit_ns)
        return error_set(error, "reading its %s would take %s or more; allow that with --max-pause",
                         format_size(bytes).text, format_duration(least_ns).text);
    if (most_ns > (is_dying ? NOTICEABLE_AT_EXIT_MS : NOTICEABLE_MS) * MILLISECOND_NS)
        tell_of_pause(process, bytes, least_ns, most_ns);
    return true;
}
