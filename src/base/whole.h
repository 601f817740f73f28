/* From floating point to whole numbers. A plain cast is undefined for a value that does not fit. */
#pragma once

#include <stdint.h>

/* Rounds towards 0, and stops at 0 and at INT64_MAX, so it fits a signed type too. NaN gives 0. */
static inline uint64_t whole_from(double value)
{
    if (value >= 0x1p63)
        return INT64_MAX;
    return value > 0 ? (uint64_t)value : 0;
}

static inline int64_t signed_whole_from(double value)
{
    return value < 0 ? -(int64_t)whole_from(-value) : (int64_t)whole_from(value);
}

/* Unlike llabs, it is defined for the lowest number too. */
static inline uint64_t whole_magnitude(int64_t number)
{
    return number < 0 ? -(uint64_t)number : (uint64_t)number;
}
