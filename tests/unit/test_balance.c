/* Growth against resident memory, on invented processes that were traced for 16 seconds. */
#include "analysis/balance.h"
#include "analysis/verdicts.h"
#include "base/clock.h"
#include "unit.h"

#define MIB (UINT64_C(1) << 20)

enum {
    SAMPLES = 16
};

/* How much of its final size something has at a sample, in 16ths. The 17th is the present. */
typedef uint64_t curve(uint32_t sample);

static uint64_t even(uint32_t sample)
{
    return sample;
}

static uint64_t at_once(uint32_t sample)
{
    return sample ? SAMPLES : 0;
}

static uint64_t doubling(uint32_t sample)
{
    return sample > 8 ? 16 : sample > 4 ? 8 : sample > 2 ? 4 : sample;
}

static uint64_t stairs(uint32_t sample)
{
    return sample / 4 * 4;
}

static struct profile *profile;
static struct profile_process *process;
static struct resident_course course;

static void follow(struct growth_history *history, curve *shape, uint64_t bytes)
{
    for (uint32_t i = 0; i < SAMPLES; i++)
        history->live_bytes[i] += bytes * shape(i) / SAMPLES;
}

static void gain_resident(curve *shape, uint64_t bytes)
{
    follow(&course.data.history, shape, bytes);
    course.data.present_bytes += bytes;
}

static void begin(bool from_start)
{
    profile_destroy(profile);
    profile = profile_create();
    course = (struct resident_course){0};
    vector_push(&profile->processes,
                (struct profile_process){.facts.from_start = from_start,
                                         .figures.clock = {SECOND_NS, SAMPLES * SECOND_NS, SAMPLES},
                                         .course = &course});
    process = profile->processes.items;
    for (uint32_t i = 0; i < SAMPLES; i++)
        course.data.history.live_bytes[i] = course.data.present_bytes = 500 * MIB;
}

static size_t add_site(enum storage storage, curve *shape, uint64_t blocks, uint64_t size)
{
    uint32_t frame = (uint32_t)profile->frames.count;
    struct growth_history history = {0};

    follow(&history, shape, blocks * size);
    vector_push(&profile->frames, (struct profile_frame){.file = "made.c", .line = frame + 1});
    vector_push(&process->sites,
                (struct profile_site){
                    .stack = {arena_copy(&profile->arena, &frame, sizeof(frame)), 1, true, false},
                    .storage = storage,
                    .figures.tally = {.live_blocks = blocks, .live_bytes = blocks * size},
                    .history = arena_copy(&profile->arena, &history, sizeof(history))});
    return frame;
}

static size_t add_cache(uint64_t blocks, uint64_t size)
{
    process->figures.untracked_frees += blocks;
    return add_site(STORAGE_MALLOC, even, blocks, size);
}

static size_t add_leak(uint64_t blocks, uint64_t size)
{
    gain_resident(even, blocks * (size + 16));
    return add_site(STORAGE_MALLOC, even, blocks, size);
}

static void set_resident(size_t index, uint64_t bytes)
{
    struct profile_site *site = &process->sites.items[index];

    site->residence =
        (struct site_residence){true, .untouched_bytes = site->figures.tally.live_bytes - bytes};
}

static struct verdicts settle(void)
{
    struct balance balance = {0};

    balance_settle(&balance, profile);
    balance_free(&balance);

    struct folding *folding = folding_create(profile, &(struct folding_options){0});
    struct verdicts verdicts = verdicts_of_profile(folding, profile);

    folding_destroy(folding);
    return verdicts;
}

static uint64_t gain_of(size_t site)
{
    return profile_site_growth(process, &process->sites.items[site]).gained_bytes;
}

TEST(a_leak_is_told_from_the_caches_around_it)
{
    for (uint64_t seed = 0; seed < 300; seed++) {
        uint64_t random = seed;

        begin(false);
        for (uint64_t caches = 1 + random_below(&random, 5); caches; caches--)
            add_cache(2000 + random_below(&random, 3000), 5000 + random_below(&random, 5000));

        /* It is far smaller than any cache, or far larger. */
        uint64_t bytes = seed % 2 ? MIB / 2 : 200 * MIB;
        size_t leak = add_leak(bytes / 2048, 2048);
        struct verdicts verdicts = settle();

        assert_int_equal(gain_of(leak), bytes);
        assert_int_equal(verdicts.gained_bytes, bytes);
        assert_int_equal(verdicts.unexplained_bytes, 0);
    }
}

TEST(the_count_of_freed_blocks_decides_between_equal_gains)
{
    begin(false);

    size_t leak = add_leak(100, MIB / 2);
    size_t cache = add_cache(51200, 1024);

    settle();
    assert_int_equal(gain_of(leak), 50 * MIB);
    assert_int_equal(gain_of(cache), 0);
}

TEST(many_caches_at_flat_memory_are_all_steady)
{
    begin(false);
    for (uint64_t i = 1; i <= 100; i++)
        add_cache(1000, 100 * i);
    gain_resident(at_once, MIB / 4);
    assert_int_equal(settle().gained_bytes, 0);
}

TEST(a_cache_that_also_grows_keeps_that_part)
{
    begin(false);
    add_cache(100000, 1024);
    process->figures.untracked_frees = 60000;
    gain_resident(even, 40000 * UINT64_C(1024));

    struct verdicts verdicts = settle();

    assert_int_equal(verdicts.gained_bytes, 40000 * UINT64_C(1024));
    assert_int_equal(verdicts.growing_bytes, verdicts.gained_bytes);
}

TEST(a_leak_at_flat_memory_stays_one_unless_older_blocks_were_freed)
{
    begin(false);
    process->figures.untracked_frees = 3;
    add_site(STORAGE_MALLOC, even, 10000, 1024);
    assert_int_equal(settle().gained_bytes, 10000 * UINT64_C(1024));
}

TEST(lost_blocks_replace_nothing)
{
    begin(false);
    add_cache(10000, 1024);
    process->sites.items[0].scan.amounts[REACH_LOST] =
        (struct amount){10000, 10000 * UINT64_C(1024)};
    assert_int_equal(settle().gained_bytes, 10000 * UINT64_C(1024));
}

TEST(steps_are_growth_only_if_resident_memory_climbs)
{
    curve *const shapes[] = {doubling, at_once};

    for (size_t i = 0; i < 2 * ARRAY_LENGTH(shapes); i++) {
        uint64_t resident = i % 2 ? 200 * MIB : 0;

        begin(true);
        set_resident(add_site(STORAGE_MALLOC, shapes[i / 2], 1, 256 * MIB), resident);
        gain_resident(even, resident);

        struct verdicts verdicts = settle();

        assert_int_equal(verdicts.gained_bytes, resident);
        assert_int_equal(verdicts.unexplained_bytes, 0);
    }
}

TEST(a_staircase_climbs_and_a_single_step_does_not)
{
    begin(true);
    gain_resident(stairs, 64 * MIB);
    assert_int_equal(settle().unexplained_bytes, 64 * MIB);
    begin(true);
    gain_resident(at_once, 64 * MIB);
    assert_int_equal(settle().unexplained_bytes, 0);
}

TEST(an_untouched_block_is_not_blamed_for_other_growth)
{
    begin(true);
    set_resident(add_site(STORAGE_MALLOC, doubling, 1, 1024 * MIB), 4096);
    gain_resident(even, 100 * MIB);

    struct verdicts verdicts = settle();

    assert_int_equal(verdicts.gained_bytes, 0);
    assert_between(verdicts.unexplained_bytes, 99 * MIB, 100 * MIB);
}

TEST(first_touches_count_only_where_no_call_explains_them)
{
    for (int is_traced = 0; is_traced <= 1; is_traced++) {
        begin(true);
        gain_resident(even, 64 * MIB);

        size_t touches = add_site(STORAGE_TOUCHED, even, 64, MIB);

        if (is_traced)
            set_resident(add_site(STORAGE_MAPPED, even, 64, 8 * MIB), 64 * MIB);
        assert_int_equal(settle().gained_bytes, 64 * MIB);
        assert_int_equal(gain_of(touches), is_traced ? 0 : 64 * MIB);
    }
}

TEST(loading_a_library_is_explained)
{
    begin(true);
    gain_resident(even, 10 * MIB);
    process->resident.end.module_data = 10 * MIB;
    assert_int_equal(settle().unexplained_bytes, 0);
}

TEST(a_heap_that_was_freed_after_a_late_peak_is_explained)
{
    begin(true);
    gain_resident(even, 64 * MIB);
    process->figures.totals[STORAGE_MALLOC] =
        (struct totals){.peak_bytes = 60 * MIB, .peak_time_ns = 15 * SECOND_NS};
    assert_int_equal(settle().unexplained_bytes, 0);
    profile_destroy(profile);
    profile = NULL;
}

RUN_TESTS(cmocka_unit_test(a_leak_is_told_from_the_caches_around_it),
          cmocka_unit_test(the_count_of_freed_blocks_decides_between_equal_gains),
          cmocka_unit_test(many_caches_at_flat_memory_are_all_steady),
          cmocka_unit_test(a_cache_that_also_grows_keeps_that_part),
          cmocka_unit_test(a_leak_at_flat_memory_stays_one_unless_older_blocks_were_freed),
          cmocka_unit_test(lost_blocks_replace_nothing),
          cmocka_unit_test(steps_are_growth_only_if_resident_memory_climbs),
          cmocka_unit_test(a_staircase_climbs_and_a_single_step_does_not),
          cmocka_unit_test(an_untouched_block_is_not_blamed_for_other_growth),
          cmocka_unit_test(first_touches_count_only_where_no_call_explains_them),
          cmocka_unit_test(loading_a_library_is_explained),
          cmocka_unit_test(a_heap_that_was_freed_after_a_late_peak_is_explained))
