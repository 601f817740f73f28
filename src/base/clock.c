#include "base/clock.h"

#include <errno.h>
#include <time.h>

uint64_t clock_now_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * SECOND_NS + (uint64_t)now.tv_nsec;
}

void clock_sleep_ns(uint64_t duration)
{
    struct timespec left = {(time_t)(duration / SECOND_NS), (long)(duration % SECOND_NS)};

    while (nanosleep(&left, &left) != 0 && errno == EINTR)
        continue;
}
