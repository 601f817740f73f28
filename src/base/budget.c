#include "base/budget.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    MEASURE_EVERY = 1 << 20, /* bytes that a thread allocates */
    LEAST_RESERVE = 32 << 20,
    LEAST_VIEW = 1 << 20,
    MARGIN_SHARE = 8, /* one part in this many is kept for naming frames, and for error */
};

/*
 * Under `ulimit -v` or strict overcommit, an allocation can fail well below the limit. So addresses
 * are reserved, and never touched: giving them back lets that allocation and the dump succeed.
 */
static struct {
    _Atomic uint64_t limit;
    _Atomic enum budget_state state;
    _Atomic int64_t aside;
    _Atomic size_t largest_growth;

    pthread_mutex_t lock;
    int status; /* /proc/self/status, kept open since descriptors can run out too */
    void *reserve;
    size_t reserve_size;
    unsigned reserves_spent;
} budget = {.lock = PTHREAD_MUTEX_INITIALIZER, .status = -1};

static uint64_t status_bytes(const char *status, const char *label)
{
    const char *found = strstr(status, label);

    return found ? strtoull(found + strlen(label), NULL, 10) * 1024 : 0;
}

static uint64_t used_bytes(void)
{
    char status[4096];
    ssize_t length = pread(budget.status, status, sizeof(status) - 1, 0);

    status[MAX(length, 0)] = '\0';
    return status_bytes(status, "\nVmRSS:") + status_bytes(status, "\nVmSwap:");
}

static uint64_t recording_limit(void)
{
    uint64_t kept = budget.limit / MARGIN_SHARE + (uint64_t)budget.aside;

    return budget.limit - MIN(kept, budget.limit);
}

static void *map_untouched(size_t size)
{
    void *start = mmap(NULL, size, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

    return start == MAP_FAILED ? NULL : start;
}

static bool is_granted(uint64_t bytes)
{
    void *trial = map_untouched(bytes + 1);

    return trial && munmap(trial, bytes + 1) == 0;
}

/* The next three need the lock. */
static bool fill_reserve(void)
{
    size_t wanted = LEAST_RESERVE + budget.largest_growth + (size_t)budget.aside;

    if (wanted <= budget.reserve_size)
        return true;
    wanted = roundup(wanted, MEASURE_EVERY);

    void *reserve = budget.reserve
                        ? mremap(budget.reserve, budget.reserve_size, wanted, MREMAP_MAYMOVE)
                        : map_untouched(wanted);
    if (!reserve || reserve == MAP_FAILED)
        return false;
    budget.reserve = reserve;
    budget.reserve_size = wanted;
    return true;
}

static void spend(enum budget_state state)
{
    budget.reserves_spent += budget.reserve && munmap(budget.reserve, budget.reserve_size) == 0;
    budget.reserve = NULL;
    budget.reserve_size = 0;
    if (budget.state == BUDGET_OPEN)
        budget.state = state;
}

static void measure(uint64_t more)
{
    if (!budget.limit || budget.state != BUDGET_OPEN)
        return;
    if (used_bytes() + more > recording_limit())
        spend(BUDGET_AT_LIMIT);
    else if (!fill_reserve())
        spend(BUDGET_REFUSED);
}

static enum budget_state measure_with(uint64_t more)
{
    pthread_mutex_lock(&budget.lock);
    measure(more);
    pthread_mutex_unlock(&budget.lock);
    return budget.state;
}

void budget_begin(uint64_t limit)
{
    if (budget.status < 0)
        budget.status = open("/proc/self/status", O_RDONLY | O_CLOEXEC);
    budget.limit = limit;
}

uint64_t budget_limit(void)
{
    return budget.limit;
}

enum budget_state budget_state(void)
{
    return budget.state;
}

enum budget_state budget_measure(void)
{
    return measure_with(0);
}

bool budget_reopen(void)
{
    budget.largest_growth = 0;
    budget.state = BUDGET_OPEN;
    return measure_with(budget.limit / MARGIN_SHARE) == BUDGET_OPEN;
}

void budget_set_aside(ssize_t bytes)
{
    budget.aside += bytes;
}

bool budget_has_room(uint64_t bytes)
{
    return !budget.limit || (used_bytes() + bytes <= recording_limit() && is_granted(bytes));
}

bool budget_has_room_for_view(void)
{
    return budget_has_room(LEAST_VIEW + (uint64_t)budget.aside);
}

bool budget_can_afford(uint64_t bytes)
{
    return !budget.limit || (used_bytes() + bytes <= budget.limit && is_granted(bytes));
}

void budget_note_allocation(size_t size, size_t next_size)
{
    static _Thread_local size_t unmeasured;

    unmeasured += size;
    if (unmeasured < MEASURE_EVERY)
        return;
    unmeasured = 0;
    if (next_size > budget.largest_growth)
        budget.largest_growth = next_size;
    measure_with(0);
}

/* Another thread may have given the reserve back since this one failed, so each tries once more. */
bool budget_note_failure(void)
{
    static _Thread_local unsigned known_spent;

    pthread_mutex_lock(&budget.lock);
    spend(BUDGET_REFUSED);

    bool is_news = known_spent != budget.reserves_spent;
    known_spent = budget.reserves_spent;
    pthread_mutex_unlock(&budget.lock);
    return is_news;
}
