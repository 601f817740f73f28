#include "source/buffer/waiters.h"

#include <limits.h>
#include <linux/futex.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

static long wake(void *futex, uint64_t count)
{
    return syscall(SYS_futex, futex, FUTEX_WAKE, (int)MIN(count, INT_MAX), NULL);
}

void waiters_serve(const struct waiters *waiters, uint32_t lane, uint64_t order)
{
    struct buffer_wait *wait = &waiters->merge->buffer->waits[lane];

    __atomic_store_n(&wait->served, order + 1, __ATOMIC_SEQ_CST);
    if (__atomic_exchange_n(&wait->sleeps, 0, __ATOMIC_SEQ_CST))
        wake(&wait->served, INT_MAX);
}

static struct waiter *find(const struct waiters *waiters, uint32_t lane)
{
    VECTOR_FOR_EACH(waiter, &waiters->list) {
        if (waiter->lane == lane)
            return waiter;
    }
    return NULL;
}

void waiters_add(struct waiters *waiters, struct waiter added)
{
    struct waiter *earlier = find(waiters, added.lane);

    if (earlier)
        *earlier = added;
    else
        vector_push(&waiters->list, added);
}

void waiters_release(struct waiters *waiters, struct waiter *waiter)
{
    waiters_serve(waiters, waiter->lane, waiter->order);
    vector_remove(&waiters->list, waiter);
}

/* No more threads are woken than there are chunks for. */
void waiters_announce_chunks(struct waiters *waiters, uint64_t least)
{
    struct buffer *buffer = waiters->merge->buffer;
    uint64_t count = waiters->merge->read_chunks - waiters->announced_chunks;

    if (count <= least)
        return;
    waiters->announced_chunks += count;
    __atomic_add_fetch(&buffer->progress, 1, __ATOMIC_SEQ_CST);
    if (__atomic_exchange_n(&buffer->writer_sleeps, 0, __ATOMIC_SEQ_CST) &&
        wake(&buffer->progress, count) == (long)count)
        __atomic_store_n(&buffer->writer_sleeps, 1, __ATOMIC_SEQ_CST);
}

void waiters_wake_all(const struct waiters *waiters)
{
    struct buffer *buffer = waiters->merge->buffer;

    wake(&buffer->progress, INT_MAX);
    VECTOR_FOR_EACH(waiter, &waiters->list)
        wake(&buffer->waits[waiter->lane].served, INT_MAX);
}

void waiters_note_overdue(struct waiters *waiters)
{
    struct buffer *buffer = waiters->merge->buffer;

    if (waiters->overdue_lane || !__atomic_load_n(&buffer->overdue, __ATOMIC_RELAXED))
        return;

    uint32_t lane = (__atomic_exchange_n(&buffer->overdue, 0, __ATOMIC_ACQUIRE) - 1) % BUFFER_LANES;
    waiters->overdue_lane = lane + 1;
    waiters->overdue_order = __atomic_load_n(&buffer->waits[lane].asked, __ATOMIC_ACQUIRE) - 1;
    waiters->merge->is_spoilt |= waiters->overdue_order >= merge_mark(waiters->merge);
}

void waiters_settle_overdue(struct waiters *waiters, uint64_t mark)
{
    uint32_t lane = waiters->overdue_lane - 1;

    if (!waiters->overdue_lane || waiters->overdue_order >= mark)
        return;
    waiters->overdue_lane = 0;
    if (!merge_has_taken(waiters->merge, lane, waiters->overdue_order))
        waiters->merge->is_spoilt = true;
    else if (!find(waiters, lane) &&
             waiters->merge->buffer->waits[lane].served <= waiters->overdue_order)
        waiters_serve(waiters, lane, waiters->overdue_order);
}
