/* The gate's set of sampled addresses, against a plain array. */
#include "unit.h"
#include "wire/samples.h"

enum {
    BLOCKS = 20000
};

static struct samples samples;

/* As a free asks it. */
static bool release(uintptr_t address, uint64_t epoch)
{
    return samples_may_hold(&samples, address) && samples_remove(&samples, address, epoch);
}

TEST(a_sample_is_found_once_however_close_its_neighbours_are)
{
    const uintptr_t spacings[] = {8, 16, 4096, 40000, 1 << 20};
    uint64_t seed = 1;

    for (size_t kind = 0; kind < sizeof(spacings) / sizeof(*spacings); kind++) {
        uintptr_t heap = 0x550000000000 + (kind << 40);
        bool is_sampled[BLOCKS] = {false};

        for (int step = 0; step < 10 * BLOCKS; step++) {
            size_t block = random_below(&seed, BLOCKS);
            uintptr_t address = heap + block * spacings[kind];

            assert_int_equal(release(address, 1), is_sampled[block]);
            is_sampled[block] = random_below(&seed, 8) == 0;
            if (is_sampled[block])
                samples_add(&samples, address, 1);
        }
        for (size_t block = 0; block < BLOCKS; block++)
            assert_int_equal(release(heap + block * spacings[kind], 1), is_sampled[block]);
    }
}

TEST(the_filter_lets_the_neighbours_of_a_sample_pass)
{
    const uintptr_t sample = 0x7f0000001230;

    samples_add(&samples, sample, 1);
    for (uintptr_t address = sample & ~0xfffUL; address < (sample | 0xfff); address += 16)
        assert_int_equal(samples_may_hold(&samples, address), address == sample);
    assert_true(release(sample, 1));
    assert_false(samples_may_hold(&samples, sample));
}

TEST(an_earlier_epoch_does_not_count)
{
    samples_add(&samples, 0x7f0000001230, 1);
    assert_false(release(0x7f0000001230, 2));
}

TEST(no_sample_is_lost_when_the_tables_are_full)
{
    for (uintptr_t block = 1; block <= 300000; block++)
        samples_add(&samples, block * 48, 3);
    for (uintptr_t block = 1; block <= 300000; block++)
        assert_true(release(block * 48, 3));
}

RUN_TESTS(cmocka_unit_test(the_filter_lets_the_neighbours_of_a_sample_pass),
          cmocka_unit_test(an_earlier_epoch_does_not_count),
          cmocka_unit_test(a_sample_is_found_once_however_close_its_neighbours_are),
          cmocka_unit_test(no_sample_is_lost_when_the_tables_are_full))
