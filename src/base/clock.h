/* The monotonic clock, which BPF timestamps use too. */
#pragma once

#include <stdint.h>

#define MILLISECOND_NS UINT64_C(1000000)
#define SECOND_NS UINT64_C(1000000000)

uint64_t clock_now_ns(void);
void clock_sleep_ns(uint64_t duration);
