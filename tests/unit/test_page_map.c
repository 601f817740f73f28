/* Finding the pages that exist in this very process, with and without the kernel's help. */
#include <sys/mman.h>
#include <unistd.h>

#include "proc/page_map.h"
#include "unit.h"

enum {
    PAGE = 4096,
    TOUCHED = 6,
};

#define RESERVED (UINT64_C(256) << 30)

static void check_pages(bool can_scan, const uint64_t *offsets, uint64_t most_steps)
{
#ifdef __SANITIZE_ADDRESS__
    /* Without the kernel's help, the sanitizer's terabytes of shadow memory take half a minute. */
    if (!can_scan)
        return;
#endif
    char *start = mmap(NULL, RESERVED, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    struct span all = {(uintptr_t)start, (uintptr_t)start + RESERVED};
    span_list found = {0};
    struct page_map map;
    uint64_t steps = 0;
    uint64_t bytes = 0;

    assert_ptr_not_equal(start, MAP_FAILED);
    madvise(start, RESERVED, MADV_NOHUGEPAGE);
    for (size_t i = 0; i < TOUCHED; i++)
        start[offsets[i]] = 1;
    /* Reading maps the kernel's page of zeros, which must not be taken for one of those. */
    assert_int_equal(((volatile char *)start)[5 * (size_t)PAGE], 0);
    assert_true(page_map_open(&map, (uint32_t)getpid(), &(struct error){0}));
    map.can_scan = can_scan;
    for (uint64_t at = all.start; at < all.end; steps++)
        at = page_map_find(&map, (struct span){at, all.end}, PAGES_IN_SWAP, &found);
    for (size_t i = 0; i < TOUCHED; i++)
        assert_true(span_list_holds(&found, all.start + offsets[i]));
    VECTOR_FOR_EACH(span, &found)
        bytes += span->end - span->start;
    assert_between(bytes, TOUCHED * PAGE, (TOUCHED + 1) * PAGE);
    assert_between(steps, 1, most_steps);
    assert_true(page_map_is_alive(&map));
    page_map_close(&map);
    vector_free(&found);
    munmap(start, RESERVED);
}

TEST(pages_near_the_ends_are_found_without_going_through_the_middle)
{
    const uint64_t offsets[TOUCHED] = {
        0, PAGE, 100 << 20, RESERVED - (300 << 20), RESERVED - 2 * (size_t)PAGE, RESERVED - 1};

    /* Going through it all would take 16,384 steps. */
    check_pages(true, offsets, 400);
    check_pages(false, offsets, 400);
}

TEST(pages_in_the_middle_are_found_too)
{
    const uint64_t offsets[TOUCHED] = {PAGE,         RESERVED / 5,     RESERVED / 2 - 1,
                                       RESERVED / 2, RESERVED / 3 * 2, RESERVED - 1};

    check_pages(true, offsets, UINT32_MAX);
    check_pages(false, offsets, UINT32_MAX);
}

RUN_TESTS(cmocka_unit_test(pages_near_the_ends_are_found_without_going_through_the_middle),
          cmocka_unit_test(pages_in_the_middle_are_found_too))
