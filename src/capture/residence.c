#include "capture/residence.h"

#include <sys/param.h>

#include "base/clock.h"

enum {
    FILES_PERIOD_MS = 100,
    DESCRIPTORS_PER_TURN = 128,
};

/* A file's pages that the process has also mapped are in its shared memory, and count there. */
static uint64_t unmapped_file_gain(struct process *process, const struct proc_status *status,
                                   uint64_t shared_bytes)
{
    struct process_residence *residence = &process->residence;
    uint64_t now_ns = clock_now_ns();

    if (!residence->files_read_ns) {
        residence->files_read_ns = now_ns;
        residence->first_shared_bytes = shared_bytes;
    } else if (now_ns - residence->files_read_ns >= FILES_PERIOD_MS * MILLISECOND_NS) {
        residence->files_read_ns = now_ns;
        memory_files_update(&residence->files, process->anchor, status->descriptor_room,
                            DESCRIPTORS_PER_TURN);
    }

    uint64_t gain = (uint64_t)MAX(residence->files.gained_bytes, 0);

    return gain - MIN(shared_bytes - MIN(residence->first_shared_bytes, shared_bytes), gain);
}

static void begin_sampling_touches(struct process *process)
{
    const struct attachment_operations *operations = process->attachment->operations;

    process->residence.samples_touches = true;
    process->facts->touch_gap = operations->sample_touches
                                    ? operations->sample_touches(process->attachment)
                                    : "run memtrace as root to see who touches new memory first";
}

void residence_sample(struct process *process)
{
    struct proc_status status;

    if (process->state == PROCESS_TRACED)
        process_sample_cost(process);
    if (process->state == PROCESS_WATCHED || !proc_read_status(process->anchor, &status) ||
        !status.has_memory)
        return;

    struct proc_memory *memory = &status.memory;

    memory->shared -= MIN(process_buffer_bytes(process), memory->shared);

    struct resident_reading reading = {memory->anonymous, proc_memory_data(memory),
                                       unmapped_file_gain(process, &status, memory->shared)};

    process_send(process, (struct event){.kind = EVENT_RESIDENT,
                                         .time_ns = recording_elapsed_ns(process->recording),
                                         .size = memory->anonymous + memory->shared + memory->files,
                                         .resident = &reading});
    if (process->state == PROCESS_TRACED && !process->residence.samples_touches &&
        !process->recording->is_closing && process_heap_state(process).grows_unseen)
        begin_sampling_touches(process);
}

void residence_offer_look(struct process *process, enum look_occasion occasion)
{
    const struct capture_sink *sink = &process->recording->sink;

    if (sink->offer_look && process->state == PROCESS_TRACED && !process->startup.is_loading)
        sink->offer_look(sink->context, process->receiver,
                         &(struct look_offer){occasion, process->anchor, &process->space.code});
}
