#include "source/gate/recorder.h"

#include <fcntl.h>
#include <sys/param.h>
#include <unistd.h>

#include "arch/gate_support.h"
#include "base/clock.h"
#include "control/registers.h"
#include "source/buffer/keeper.h"
#include "source/gate/python_hooks.h"
#include "source/gate/recorder_room.h"
#include "source/source.h"
#include "stack/thread_layout.h"
#include "wire/spliced.h"

enum {
    STARVED_PATIENCE_MS = 1000,
    GATE_STACK_BYTES = 2048,
};

#define SET(recorder, member, value)                                                               \
    ({                                                                                             \
        __typeof__((struct recorder_settings){0}.member) set_ = (value);                           \
        write_memory(recorder,                                                                     \
                     (recorder)->room.address + offsetof(struct recorder_settings, member), &set_, \
                     sizeof(set_));                                                                \
    })

struct recorder {
    struct reader reader;
    struct keeper *keeper;
    struct buffer *buffer;
    struct recorder_room room;
    int memory;
    uint64_t gate;
    uint32_t epoch;
    uint32_t keeper_tid;
    uint32_t seccomp_filters;
    bool knows_threads;
    bool is_awake;
    bool is_confined;
    bool samples;
    const volatile uint32_t *other_loader_changes; /* set while the space has the buffer's */
    struct recorder_wishes wishes;
    uint32_t heard;
    uint64_t earlier_cost_ns; /* from before it last started afresh */
    uint64_t starved_since_ns;
    uint64_t chunks_when_starved;
    uint32_t awaited_change; /* of the loader, whose record may have been dropped */
    uint64_t mark_of_change;
};

static bool write_memory(const struct recorder *recorder, uint64_t address, const void *bytes,
                         size_t size)
{
    return pwrite(recorder->memory, bytes, size, (off_t)address) == (ssize_t)size;
}

static void write_epoch(struct recorder *recorder, uint32_t epoch)
{
    write_memory(recorder, recorder->gate + SPLICED_EPOCH_OFFSET, &epoch, sizeof(epoch));
    recorder->is_awake = epoch != 0;
}

/* The lanes tell one epoch from the next, also from that of another memtrace. */
static void begin_epoch(struct recorder *recorder)
{
    recorder->epoch = (uint32_t)sampling_mix(clock_now_ns()) | 1;
    recorder->keeper_tid = keeper_wipe(recorder->keeper);
    recorder->starved_since_ns = 0;
    recorder->buffer->loader_changes = recorder->reader.space->applied_change;
    reader_begin(&recorder->reader, recorder->buffer, recorder->room.backlog, recorder->epoch);
}

/* The gate reads the first two only once it has seen the last. */
static void describe_threads(struct recorder *recorder)
{
    struct thread_layout layout = thread_layout_find(&recorder->reader.space->code);

    recorder->knows_threads = layout.is_known && SET(recorder, record_offset, layout.record) &&
                              SET(recorder, tid_offset, layout.tid) &&
                              SET(recorder, record_bytes, layout.record_bytes);
}

static bool write_settings(struct recorder *recorder, const struct recorder_request *request)
{
    struct recorder_settings settings = recorder_room_describe(&recorder->room, request->splicing);
    struct proc_status status = {0};

    proc_read_status(request->space->code.tid, &status);
    recorder->seccomp_filters = status.seccomp_filters;
    recorder->reader.is_in_namespace = status.inner_pid != request->splicing->pid;
    settings.pid = status.inner_pid;
    settings.keeper = recorder->keeper_tid;
    settings.awaited_types = source_awaited_types(request->awaited_calls);
    settings.samples = recorder->samples = request->sample_interval != 0;
    settings.has_filter = status.seccomp_mode || proc_has_seccomp_thread(request->splicing->pid);
    settings.clears = request->clears;
    settings.may_lack_thread_pointer =
        request->has_just_begun || !thread_layout_find(&request->space->code).is_known;
    return python_hooks_forget(recorder->memory, recorder->gate) &&
           write_memory(recorder, recorder->room.address, &settings, sizeof(settings)) &&
           write_memory(recorder, recorder->gate + SPLICED_ROOM_OFFSET, &recorder->room.address,
                        sizeof(recorder->room.address));
}

struct recorder *recorder_open(const struct recorder_request *request, struct error *error)
{
    struct recorder *recorder = memory_zeroed(1, sizeof(*recorder));
    struct reader *reader = &recorder->reader;

    recorder->memory = splice_memory(request->splice);
    recorder->gate = splice_gate(request->splice);
    reader->host = request->host;
    reader->process = request->process;
    reader->space = request->space;
    reader->pid = request->splicing->pid;
    reader->pools = (struct pool_sampling){request->sample_interval, .seed = request->seed};
    /* A memtrace that was killed has left its own. */
    write_epoch(recorder, 0);

    AUTO_CLOSE int file = recorder_room_map(
        &recorder->room, request->splice, request->splicing,
        (struct recorder_needs){request->buffer_bytes, request->has_just_begun, request->clears},
        error);
    recorder->keeper =
        file < 0 ? NULL
                 : keeper_start(file, buffer_bytes(recorder->room.backlog), request->bell, error);
    if (recorder->keeper) {
        recorder->buffer = keeper_buffer(recorder->keeper);
        begin_epoch(recorder);
        if (request->follows_loader) {
            recorder->other_loader_changes = request->space->loader_changes;
            request->space->loader_changes = &recorder->buffer->loader_changes;
        }
        if (write_settings(recorder, request))
            return recorder;
        error_set(error, "its spliced gate cannot be written to");
    }
    recorder_close(recorder);
    return NULL;
}

void recorder_configure(struct recorder *recorder, struct recorder_wishes wishes)
{
    if (wishes.may_wait != recorder->wishes.may_wait)
        SET(recorder, may_wait, wishes.may_wait);
    if (wishes.waits_at_exit != recorder->wishes.waits_at_exit)
        SET(recorder, waits_at_exit, wishes.waits_at_exit);
    recorder->wishes = wishes;
}

/* Only the high byte is written, since the kernel counts other tracers in the low one. */
static bool set_semaphore(const struct recorder *recorder, uint64_t address, bool is_raised)
{
    const uint8_t bit = RECORDER_SEMAPHORE_BIT >> 8;
    uint8_t high;

    if (pread(recorder->memory, &high, 1, (off_t)address + 1) != 1 ||
        ((high & bit) != 0) == is_raised)
        return false;
    high ^= bit;
    return write_memory(recorder, address + 1, &high, 1);
}

/* Returns whether any has changed. */
static bool set_semaphores(const struct recorder *recorder, bool is_raised)
{
    bool has_changed = recorder->samples &&
                       set_semaphore(recorder, recorder->gate + SPLICED_STATE_OFFSET, is_raised);

    VECTOR_FOR_EACH(module, &recorder->reader.space->code.modules) {
        const struct probe_plan *plan = module->object ? probe_plan_for(module->object) : NULL;

        if (plan && plan->is_annotated)
            has_changed |=
                set_semaphore(recorder, module->bias + plan->annotation_semaphore, is_raised);
    }
    return has_changed;
}

void recorder_take_modules(struct recorder *recorder)
{
    VECTOR_FOR_EACH(module, &recorder->reader.space->code.modules)
        recorder->reader.has_custom |=
            module->object && probe_plan_for(module->object)->custom_symbols.count;
    if (!recorder->knows_threads)
        describe_threads(recorder);
    if (recorder->is_awake)
        set_semaphores(recorder, true);
}

void recorder_wake(struct recorder *recorder)
{
    write_epoch(recorder, recorder->epoch);
    set_semaphores(recorder, true);
}

void recorder_silence(struct recorder *recorder)
{
    if (!recorder->is_awake)
        return;
    write_epoch(recorder, 0);
    set_semaphores(recorder, false);
    waiters_wake_all(&recorder->reader.waiters);
}

void recorder_close(struct recorder *recorder)
{
    if (!recorder)
        return;
    recorder_silence(recorder);
    if (recorder->other_loader_changes)
        recorder->reader.space->loader_changes = recorder->other_loader_changes;
    reader_free(&recorder->reader);
    keeper_stop(recorder->keeper);
    free(recorder);
}

struct reader *recorder_reader(struct recorder *recorder)
{
    return &recorder->reader;
}

uint64_t recorder_counter_address(const struct recorder *recorder)
{
    return recorder->room.address + RECORDER_BUFFER_OFFSET + offsetof(struct buffer, next_order);
}

uint64_t recorder_resident_bytes(const struct recorder *recorder)
{
    uint32_t filled = recorder->buffer->fresh - recorder->buffer->begun_lanes;

    return (uint64_t)MIN(filled, recorder->room.backlog) * BUFFER_CHUNK_BYTES;
}

uint64_t recorder_cost_ns(const struct recorder *recorder)
{
    uint64_t most_ns = recorder->reader.merge.taken * RECORDER_LONGEST_CALL_NS;

    return recorder->earlier_cost_ns +
           MIN(__atomic_load_n(&recorder->buffer->cost_ns, __ATOMIC_RELAXED), most_ns);
}

/* Threads that keep finding no chunk while none waits to be read have lost the supply. */
static bool is_stuck(struct recorder *recorder)
{
    if (!recorder->buffer->is_starved)
        return false;

    uint64_t now_ns = clock_now_ns();
    recorder->buffer->is_starved = false;
    if (!recorder->starved_since_ns ||
        recorder->reader.merge.read_chunks != recorder->chunks_when_starved)
        recorder->starved_since_ns = now_ns;
    recorder->chunks_when_starved = recorder->reader.merge.read_chunks;
    return now_ns - recorder->starved_since_ns > STARVED_PATIENCE_MS * MILLISECOND_NS;
}

/* The host then reads the mappings, in place of the loader's list. */
static void make_up_change(struct reader *reader, uint32_t number)
{
    vector_free(&reader->change.libraries);
    reader->change = (struct library_change){.number = number};
    reader->has_change = true;
}

/* A change of the libraries is lost if it has not come with the records from before the last look.
 */
static void look_for_lost_change(struct recorder *recorder)
{
    struct reader *reader = &recorder->reader;
    uint32_t changes = recorder->buffer->loader_changes;

    if (!reader->drops_counted || changes == reader->space->applied_change || reader->has_change)
        return;
    if (changes != recorder->awaited_change) {
        recorder->awaited_change = changes;
        recorder->mark_of_change = merge_mark(&reader->merge);
    } else if (reader->delivered_mark >= recorder->mark_of_change) {
        make_up_change(reader, changes);
    }
}

/* The counter tells how many records were not read, unless it has been overwritten too. */
static void start_afresh(struct recorder *recorder)
{
    struct reader *reader = &recorder->reader;
    bool was_awake = recorder->is_awake;

    write_epoch(recorder, 0);

    uint64_t unread = recorder->buffer->next_order - reader->merge.taken;
    uint64_t most = (uint64_t)buffer_chunk_count(recorder->room.backlog) * CHUNK_WORDS;
    reader_send_gap(reader, unread && unread <= most ? unread : 1);
    recorder->earlier_cost_ns = recorder_cost_ns(recorder);
    begin_epoch(recorder);
    if (recorder->other_loader_changes)
        make_up_change(reader, ++recorder->buffer->loader_changes);
    if (was_awake)
        write_epoch(recorder, recorder->epoch);
}

/* A filter can also be put on by a call that the gate does not see. */
static void check_thoroughly(struct recorder *recorder)
{
    struct proc_status status;

    if (!recorder->is_confined && proc_read_status(recorder->reader.space->code.tid, &status) &&
        status.seccomp_filters > recorder->seccomp_filters)
        recorder->is_confined = SET(recorder, is_confined, true);
    if (recorder->is_awake && set_semaphores(recorder, true))
        reader_send_gap(&recorder->reader, 1);
    if (recorder->other_loader_changes) {
        reader_count_drops(&recorder->reader);
        look_for_lost_change(recorder);
    }
}

unsigned recorder_check(struct recorder *recorder, bool is_thorough)
{
    bool is_overwritten = recorder->reader.merge.is_spoilt ||
                          recorder->buffer->keeper != recorder->keeper_tid || is_stuck(recorder);

    if (is_overwritten)
        start_afresh(recorder);
    recorder->is_confined |= recorder->buffer->is_confined != 0;
    if (is_thorough)
        check_thoroughly(recorder);
    return (is_overwritten ? RECORDER_WAS_OVERWRITTEN : 0) |
           (recorder->is_confined ? RECORDER_IS_CONFINED : 0);
}

bool recorder_has_rung(struct recorder *recorder, bool will_sleep)
{
    struct buffer *buffer = recorder->buffer;
    uint32_t heard = recorder->heard;

    if (__atomic_load_n(&buffer->reader_sleeps, __ATOMIC_RELAXED) != will_sleep)
        __atomic_store_n(&buffer->reader_sleeps, will_sleep, __ATOMIC_SEQ_CST);
    recorder->heard = __atomic_load_n(&buffer->bell, __ATOMIC_SEQ_CST);
    return recorder->heard != heard;
}

bool recorder_is_waiting(const struct recorder *recorder, const struct waiter *waiter)
{
    return __atomic_load_n(&recorder->buffer->waits[waiter->lane].asked, __ATOMIC_ACQUIRE) ==
           waiter->order + 1;
}

/* A thread that is in a signal handler meanwhile stays where it is. */
void recorder_lead_out(const struct recorder *recorder, const struct waiter *waiter)
{
    struct buffer_wait wait = recorder->buffer->waits[waiter->lane];
    struct general_registers registers;
    uint64_t words[ARCH_WORD_RETURN + 1];

    if (!registers_read(waiter->tid, &registers))
        return;

    struct unwind_position position = arch_thread_place(&registers).position;
    if (position.pc - recorder->gate < SPLICED_STATE_OFFSET &&
        wait.saved_words - position.sp < GATE_STACK_BYTES &&
        pread(recorder->memory, words, sizeof(words), (off_t)wait.saved_words) == sizeof(words)) {
        arch_leave_gate(&registers, words, wait.pc, wait.sp);
        registers_write(waiter->tid, &registers);
    }
}
