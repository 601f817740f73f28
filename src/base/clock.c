#include "base/clock.h"

#include <errno.h>
#include <time.h>

uint64_t clock_now_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return clock_ns_of(now);
}

void clock_sleep_ns(uint64_t duration)
{
    struct timespec left = {(time_t)(duration / SECOND_NS), (long)(duration % SECOND_NS)};

    while (nanosleep(&left, &left) != 0 && errno == EINTR)
        continue;
}
