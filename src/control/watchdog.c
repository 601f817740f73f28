#include "control/watchdog.h"

#include <signal.h>

#include "base/clock.h"

enum {
    DELAY_MS = 200
};

struct watchdog watchdog_set(void)
{
    struct sigevent continuation = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGCONT};
    struct watchdog watchdog = {0};

    watchdog.is_set = timer_create(CLOCK_MONOTONIC, &continuation, &watchdog.timer) == 0;
    watchdog_wind(&watchdog);
    return watchdog;
}

void watchdog_wind(const struct watchdog *watchdog)
{
    const struct timespec delay = {.tv_nsec = DELAY_MS * MILLISECOND_NS};

    if (watchdog->is_set)
        timer_settime(watchdog->timer, 0, &(struct itimerspec){delay, delay}, NULL);
}

void watchdog_remove(const struct watchdog *watchdog)
{
    if (watchdog->is_set)
        timer_delete(watchdog->timer);
}
