/*
 * A memtrace that is stopped, as by Ctrl-Z, would keep a target's threads waiting. While a watchdog
 * is set, the kernel continues memtrace within 200 ms.
 */
#pragma once

#include <stdbool.h>
#include <time.h>

struct watchdog {
    bool is_set;
    timer_t timer;
};

struct watchdog watchdog_set(void);
/* Puts the next SIGCONT off. These two do nothing for a zeroed watchdog. */
void watchdog_wind(const struct watchdog *watchdog);
void watchdog_remove(const struct watchdog *watchdog);
