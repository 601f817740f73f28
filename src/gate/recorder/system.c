#include "gate/recorder/system.h"

#include <linux/errno.h>
#include <linux/fcntl.h>
#include <linux/futex.h>
#include <linux/shm.h>

enum {
    NO_WAY_TO_MASK = -1,
    BUSY_ROUNDS = 2,  /* memtrace often answers sooner than a sleep would end */
    BUSY_STEPS = 500, /* in each of those */
    PAUSE_NS = 150000,
    SHORT_ROUNDS = 8,
    SHORT_SLEEP_NS = 20000000,
    LONG_SLEEP_NS = 200000000, /* thousands of threads may be waiting */
};

/* The kernel reads the mask before it finds that there is no such way to apply it. */
bool system_can_read(const struct room *room, uint64_t address)
{
    return !room->settings.is_confined && address >= ARCH_MIN_PAGE_BYTES &&
           arch_system_call(__NR_rt_sigprocmask, (uint64_t)NO_WAY_TO_MASK, address & ~UINT64_C(7),
                            0, sizeof(uint64_t)) == -EINVAL;
}

size_t system_copy(const struct room *room, void *copy, uint64_t address, size_t size, bool is_text)
{
    char *bytes = copy;
    size_t count = 0;

    for (; count < size; count++, address++) {
        if ((!count || address % ARCH_MIN_PAGE_BYTES == 0) && !system_can_read(room, address))
            break;
        for (; !is_text && address % 8 == 0 && size - count > 8 &&
               (address + 8) % ARCH_MIN_PAGE_BYTES;
             count += 8, address += 8)
            *(uint64_t *)&bytes[count] = *(const volatile uint64_t *)address;
        bytes[count] = *(const volatile char *)address;
        if (is_text && !bytes[count])
            return count + 1;
    }
    return count;
}

bool system_is_return_probe(const struct room *room, uint64_t address)
{
    return address % ARCH_MIN_PAGE_BYTES == 0 &&
           (arch_is_usual_return_probe(address) ||
            (!room->settings.is_confined && (!system_can_read(room, address) ||
                                             arch_is_return_probe(*(const uint32_t *)address))));
}

/* Under a filter, only the calls that memtrace has checked it for are safe. */
static bool may_ask_anything(const struct room *room)
{
    return !room->settings.has_filter && !room->settings.is_confined;
}

size_t system_copy_unowned(const struct room *room, void *copy, uint64_t address, size_t size)
{
    long count =
        may_ask_anything(room) ? arch_read_own_memory(room->settings.pid, copy, address, size) : 0;

    return count > 0 ? (size_t)count : 0;
}

bool system_is_borrower(const struct room *room)
{
    return room->settings.is_confined ||
           arch_system_call(__NR_getpid, 0, 0, 0, 0) != room->settings.pid;
}

void system_ring(struct room *room)
{
    struct buffer *buffer = room_buffer(room);

    __atomic_add_fetch(&buffer->bell, 1, __ATOMIC_SEQ_CST);
    if (!room->settings.is_confined && __atomic_load_n(&buffer->reader_sleeps, __ATOMIC_SEQ_CST) &&
        __atomic_exchange_n(&buffer->reader_sleeps, 0, __ATOMIC_SEQ_CST))
        arch_system_call(__NR_futex, (uint64_t)&buffer->bell, FUTEX_WAKE, 1, 0);
}

bool system_wait(struct room *room, uint32_t epoch, struct awaited_word word, unsigned round)
{
    const uint64_t timeout[2] = {0, round < SHORT_ROUNDS ? SHORT_SLEEP_NS : LONG_SLEEP_NS};

    if (round < BUSY_ROUNDS || room->settings.is_confined) {
        for (int step = 0; step < BUSY_STEPS && LOAD(*word.place) == word.seen; step++)
            arch_relax();
    } else {
        __atomic_store_n(word.sleeps, 1, __ATOMIC_SEQ_CST);
        arch_system_call(__NR_futex, (uint64_t)word.place, FUTEX_WAIT, word.seen,
                         (uint64_t)timeout);
    }
    return room_is_read(room, epoch);
}

void system_pause(struct room *room)
{
    const uint64_t timeout[2] = {0, PAUSE_NS};
    const uint32_t unchanging = 0;

    if (!room->settings.is_confined)
        arch_system_call(__NR_futex, (uint64_t)&unchanging, FUTEX_WAIT, 0, (uint64_t)timeout);
}

bool system_find_resident(const struct room *room, uint64_t start, size_t pages, uint8_t *answers)
{
    return !room->settings.is_confined &&
           arch_system_call(__NR_mincore, start, pages * room->settings.page_bytes,
                            (uint64_t)answers, 0) == 0;
}

/* Only files in memory have seals. Unlike fstatfs, asking for those waits for no server. */
bool system_is_memory_file(const struct room *room, uint64_t descriptor)
{
    return may_ask_anything(room) &&
           arch_system_call(__NR_fcntl, descriptor, F_GET_SEALS, 0, 0) >= 0;
}

uint64_t system_segment_size(const struct room *room, uint64_t segment)
{
    struct shmid64_ds status = {0};

    if (may_ask_anything(room))
        arch_system_call(__NR_shmctl, segment, IPC_STAT, (uint64_t)&status, 0);
    return (status.shm_segsz + room->settings.page_bytes - 1) &
           -(uint64_t)room->settings.page_bytes;
}

void system_lower_if_unread(volatile uint16_t *semaphore)
{
    uint32_t epoch = LOAD_ACQUIRE(recorder_epoch);

    if ((*semaphore & RECORDER_SEMAPHORE_BIT) && (!epoch || !room_is_read(recorder_room, epoch)))
        __atomic_and_fetch(semaphore, (uint16_t)~RECORDER_SEMAPHORE_BIT, __ATOMIC_RELAXED);
}
