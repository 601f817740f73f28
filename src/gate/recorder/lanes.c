#include "gate/recorder/lanes.h"

enum {
    MAX_PROBES = 64,
    /* A signal's frame is larger, so a call this near to the lane's user cannot be inside it. */
    NEARBY_BYTES = 512,
    SPARE_PATIENCE = 100, /* in waits; the spare lanes of threads that have died are never free */
};

/* Only this thread adds its pointer, so a signal handler's doing so too only wastes a lane. */
static struct lane *find_own(struct room *room, uint64_t thread_pointer)
{
    uint16_t added = 0;

    for (uint32_t probe = 0; probe < MAX_PROBES; probe++) {
        uint16_t *place = &room->lane_numbers[lane_table_place(thread_pointer, probe)];
        uint16_t number = LOAD_ACQUIRE(*place);

        if (!number && !added) {
            if (LOAD(room->owned_lanes) >= BUFFER_LANES - BUFFER_SPARE_LANES)
                return NULL;

            uint32_t next = __atomic_fetch_add(&room->owned_lanes, 1, __ATOMIC_RELAXED);
            if (next >= BUFFER_LANES - BUFFER_SPARE_LANES)
                return NULL;
            added = (uint16_t)(BUFFER_SPARE_LANES + next);
            lane_numbered(room, added)->number = added;
            lane_numbered(room, added)->thread_pointer = thread_pointer;
        }
        if (!number && __atomic_compare_exchange_n(place, &number, added, false, __ATOMIC_RELEASE,
                                                   __ATOMIC_ACQUIRE))
            number = added;
        if (lane_numbered(room, number)->thread_pointer == thread_pointer)
            return lane_numbered(room, number);
    }
    return NULL;
}

/*
 * libc puts its record of a thread at the top of that thread's stack, and notes there the start and
 * the size of the whole. The two are recognized by their values.
 */
static void find_stack(struct lane *lane, uint64_t thread_pointer, uint64_t sp)
{
    const volatile struct recorder_settings *settings = &lane->room->settings;
    const uint64_t *record = (const uint64_t *)(thread_pointer + settings->record_offset);

    lane->stack_start = lane->stack_end = 0;
    for (size_t i = 0; thread_pointer && i + 1 < settings->record_bytes / 8 && !lane->stack_end;
         i++) {
        uint64_t start = record[i];
        uint64_t end = start + record[i + 1];

        if (start >= ARCH_MIN_PAGE_BYTES && start < thread_pointer && end > thread_pointer &&
            end - thread_pointer < ARCH_BYTES_ABOVE_THREAD_POINTER && end - start < UINT32_MAX &&
            record[i + 1] > ARCH_MIN_PAGE_BYTES && (start | end) % 16 == 0) {
            lane->stack_start = start;
            lane->stack_end = thread_pointer;
        }
    }
    if ((lane->tid == settings->pid && !lane->stack_end) ||
        (sp >= settings->main_stack_start && sp < settings->main_stack_end)) {
        lane->stack_start = settings->main_stack_start;
        lane->stack_end = settings->main_stack_end;
    }
}

static void prepare(struct lane *lane, struct room *room, uint32_t epoch, uint32_t tid,
                    uint64_t thread_pointer)
{
    if (lane->epoch == epoch && lane->tid == tid && !lane_is_spare(lane))
        return;
    if (lane->epoch != epoch)
        lane->chunk = NULL;
    lane->room = room;
    lane->tid = tid;
    lane->has_lost_return = lane->has_reentered = false;
    lane->open_count = 0;
    lane->freed_pointer = 0;
    lane->python_count = 0;
    lane_forget_stack(lane);
    find_stack(lane, thread_pointer, lane->user);
    lane->epoch = epoch;
}

static struct lane *borrow(struct room *room, uint32_t epoch, uint64_t user)
{
    for (unsigned round = 0; round < SPARE_PATIENCE; round++) {
        struct awaited_word progress = system_note_progress(room_buffer(room));

        for (uint32_t number = 0; number < BUFFER_SPARE_LANES; number++) {
            struct lane *lane = lane_numbered(room, number);
            uint64_t none = 0;

            if (!LOAD(lane->user) &&
                __atomic_compare_exchange_n(&lane->user, &none, user, false, __ATOMIC_ACQUIRE,
                                            __ATOMIC_RELAXED)) {
                lane->number = number;
                return lane;
            }
        }
        if (!room->settings.may_wait || LOAD(room_buffer(room)->drops) ||
            !system_wait(room, epoch, progress, round))
            break;
    }
    lane_count_drop(room);
    return NULL;
}

/* Its user may have been cancelled, or have left a signal handler by longjmp. */
static bool is_abandoned(const struct lane *lane, uint32_t tid, uint64_t user)
{
    return lane->tid != tid || lane->user - user + NEARBY_BYTES < 2 * (uint64_t)NEARBY_BYTES;
}

struct lane *lane_take_slowly(struct room *room, uint32_t epoch, uint64_t user)
{
    if (!room_is_read(room, epoch))
        return NULL;
    if (room->settings.may_lack_thread_pointer && LOAD_ACQUIRE(room->settings.record_bytes) &&
        arch_has_thread_pointer())
        STORE_RELEASE(room->settings.may_lack_thread_pointer, false);

    uint64_t thread_pointer =
        LOAD_ACQUIRE(room->settings.may_lack_thread_pointer) ? 0 : arch_thread_pointer();
    uint32_t tid = thread_pointer ? lane_read_tid(room, thread_pointer) : 0;
    struct lane *lane = tid ? find_own(room, thread_pointer) : NULL;

    if (lane && lane->user && is_abandoned(lane, tid, user)) {
        lane_forget_stack(lane);
        lane->python_count = 0;
        lane->user = 0;
    }
    if (lane && !LOAD(lane->user))
        STORE(lane->user, user);
    else
        lane = borrow(room, epoch, user);
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    if (lane)
        prepare(lane, room, epoch, tid ?: room->settings.pid, thread_pointer);
    return lane;
}
