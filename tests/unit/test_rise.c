/* The daemon's rule, on invented processes that are read once a second for a day. */
#include <sys/param.h>

#include "daemon/rise.h"
#include "unit.h"

enum {
    DAY = 86400,
    LEAST_BYTES = 512 << 10,
    BASE = 50 << 20,
};

/* Returns the second at which it is first held to keep growing, or 0. */
static uint64_t notice(uint64_t (*bytes_at)(uint64_t second))
{
    struct rise rise = {0};

    for (uint64_t second = 0; second < DAY; second++) {
        if (rise_add(&rise, BASE + bytes_at(second), LEAST_BYTES).bytes)
            return second;
    }
    return 0;
}

static uint64_t slowest_leak(uint64_t second)
{
    return 64 * second;
}

static uint64_t plain_leak(uint64_t second)
{
    return 100000 * second;
}

static uint64_t flood(uint64_t second)
{
    return second * (5 << 20);
}

static uint64_t sawtooth(uint64_t second)
{
    return second % 3 * (10 << 20);
}

static uint64_t leak_under_sawtooth(uint64_t second)
{
    return sawtooth(second) + 5000 * second;
}

static uint64_t one_step(uint64_t second)
{
    return second > 5000 ? 1 << 30 : 0;
}

static uint64_t quick_start(uint64_t second)
{
    return MIN(second, 2) * (100 << 20);
}

static uint64_t shrinking(uint64_t second)
{
    return (DAY - second) * 1000;
}

TEST(leaks_are_noticed_as_soon_as_the_rule_allows)
{
    assert_int_equal(notice(flood), 3);
    assert_int_equal(notice(plain_leak), 8);
    assert_int_equal(notice(slowest_leak), 9216);
    assert_between(notice(leak_under_sawtooth), 1, 600);
}

TEST(bounded_processes_are_left_alone)
{
    assert_int_equal(notice(sawtooth), 0);
    assert_int_equal(notice(one_step), 0);
    assert_int_equal(notice(quick_start), 0);
    assert_int_equal(notice(shrinking), 0);
}

RUN_TESTS(cmocka_unit_test(leaks_are_noticed_as_soon_as_the_rule_allows),
          cmocka_unit_test(bounded_processes_are_left_alone))
