/* The ledger's races and limits, on invented events. */
#include <malloc.h>

#include "ledger/ledger.h"
#include "unit.h"

static struct ledger_group group;
static struct ledger *ledger;
static struct ledger_summary summary;

static int begin(void **state __attribute__((unused)))
{
    group = (struct ledger_group){.limits = ledger_default_limits};
    ledger = ledger_create(&group, true, 0);
    return 0;
}

static int end(void **state __attribute__((unused)))
{
    ledger_summary_free(&summary);
    ledger_destroy(ledger);
    label_store_free(&group.labels);
    return 0;
}

static void send(enum event_kind kind, uint32_t tid, uint64_t address, uint64_t size,
                 uint32_t stack)
{
    ledger_apply(ledger, &(struct event){kind, tid, 0, address, size, .stack = {stack}});
}

static const struct tally *totals(enum storage storage)
{
    ledger_summary_free(&summary);
    summary = ledger_summarize(ledger, 0);
    return &summary.figures.totals[storage].tally;
}

static void assert_note(const char *text)
{
    totals(STORAGE_MALLOC);
    assert_int_equal(summary.notes.count, 1);
    assert_non_null(strstr(summary.notes.items[0], text));
}

TEST(another_thread_gets_the_address_during_realloc)
{
    send(EVENT_ALLOCATED, 1, 0x1000, 100, 1);
    send(EVENT_REALLOC_BEGUN, 1, 0x1000, 0, 2);
    send(EVENT_ALLOCATED, 2, 0x1000, 30, 3);
    send(EVENT_REALLOC_ENDED, 1, 0x2000, 200, 0);
    assert_int_equal(totals(STORAGE_MALLOC)->live_bytes, 230);
    send(EVENT_FREED, 2, 0x1000, 0, 4);
    assert_int_equal(totals(STORAGE_MALLOC)->frees, 2);
    assert_int_equal(summary.findings.count, 0);
}

TEST(another_thread_gets_the_range_during_mremap)
{
    send(EVENT_MAPPED, 1, 0x10000, 0x4000, 1);
    send(EVENT_REMAP_BEGUN, 1, 0x10000, 0x4000, 2);
    send(EVENT_MAPPED, 2, 0x11000, 0x1000, 3);
    send(EVENT_REMAP_ENDED, 1, 0x20000, 0x8000, 0);
    assert_int_equal(totals(STORAGE_MAPPED)->live_bytes, 0x9000);
    assert_int_equal(totals(STORAGE_MAPPED)->live_blocks, 2);
}

TEST(another_thread_gets_the_address_unseen_during_realloc)
{
    const enum event_kind gaps[] = {EVENT_DROPPED, EVENT_UNSEEN};

    for (size_t i = 0; i < 2; i++) {
        send(EVENT_ALLOCATED, 1, 0x1000, 100, 1);
        send(EVENT_REALLOC_BEGUN, 1, 0x1000, 0, 2);
        send(gaps[i], 0, 0, 1, 0);
        send(EVENT_REALLOC_ENDED, 1, 0x2000, 200, 0);
        send(EVENT_FREED, 2, 0x1000, 0, 3);
        assert_int_equal(totals(STORAGE_MALLOC)->live_bytes, 200);
        assert_int_equal(summary.findings.count, 0);
        assert_int_equal(summary.figures.untracked_frees, i + 1);
    }
}

/* The first call's end and the second's beginning are lost, so the stack is not the second's. */
TEST(a_resize_across_a_drop_has_no_stack)
{
    send(EVENT_ALLOCATED, 1, 0x1000, 100, 1);
    send(EVENT_MAPPED, 2, 0x10000, 0x4000, 1);
    send(EVENT_REALLOC_BEGUN, 1, 0x1000, 0, 2);
    send(EVENT_REMAP_BEGUN, 2, 0x10000, 0x4000, 2);
    send(EVENT_DROPPED, 0, 0, 0, 0);
    send(EVENT_REALLOC_ENDED, 1, 0x2000, 200, 0);
    send(EVENT_REMAP_ENDED, 2, 0x20000, 0x8000, 0);
    assert_int_equal(totals(STORAGE_MALLOC)->live_bytes, 200);
    assert_int_equal(totals(STORAGE_MAPPED)->live_bytes, 0x8000);
    VECTOR_FOR_EACH(site, &summary.sites)
        assert_int_equal(site->stack.value, site->figures.tally.live_bytes ? 0 : 1);
}

TEST(munmap_that_the_kernel_refuses_changes_nothing)
{
    send(EVENT_MAPPED, 1, 0x10000, 0x4000, 1);
    send(EVENT_UNMAPPED, 1, 0x10001, 0x1000, 0);
    send(EVENT_UNMAPPED, 1, 0x10000, 0, 0);
    send(EVENT_UNMAPPED, 1, 0x10000, UINT64_MAX, 0);
    send(EVENT_UNMAPPED, 1, 0x10000, UINT64_C(1) << 60, 0);
    assert_int_equal(totals(STORAGE_MAPPED)->live_bytes, 0x4000);
}

TEST(double_free_keeps_its_stacks_and_counts_repeats)
{
    send(EVENT_ALLOCATED, 1, 0x1000, 100, 7);
    send(EVENT_FREED, 1, 0x1000, 0, 8);
    /* Churn on other addresses must not push it out of the history. */
    for (size_t i = 0; i < 2 * group.limits.closed_blocks; i++) {
        send(EVENT_ALLOCATED, 1, 0x2000, 1, 1);
        send(EVENT_FREED, 1, 0x2000, 0, 1);
    }
    send(EVENT_FREED, 1, 0x1000, 0, 9);
    send(EVENT_FREED, 1, 0x1000, 0, 9);
    totals(STORAGE_MALLOC);
    assert_int_equal(summary.findings.count, 1);

    const struct ledger_finding *finding = &summary.findings.items[0];
    assert_int_equal(finding->figures.kind, FINDING_DOUBLE_FREE);
    assert_int_equal(finding->figures.count, 2);
    assert_int_equal(finding->allocated_at.value, 7);
    assert_int_equal(finding->freed_at.value, 8);
    assert_int_equal(finding->stack.value, 9);
}

TEST(the_allocators_own_frees_are_no_findings)
{
    send(EVENT_ALLOCATED, 1, 0x1000, 100, 1);
    send(EVENT_FREED, 1, 0x1000, 0, 1);
    ledger_apply(ledger, &(struct event){EVENT_FREED, .address = 0x1000, .internal = true});
    ledger_apply(ledger, &(struct event){EVENT_FREED, .address = 0x5000, .internal = true});
    assert_int_equal(totals(STORAGE_MALLOC)->frees, 1);
    assert_int_equal(summary.findings.count + summary.figures.untracked_frees, 0);
}

TEST(the_groups_peak_is_one_moment)
{
    send(EVENT_ALLOCATED, 1, 0x1000, 100, 1);

    struct ledger *child = ledger_fork(ledger, 0);
    ledger_apply(child, &(struct event){EVENT_ALLOCATED, .address = 0x2000, .size = 50});
    ledger_apply(child, &(struct event){.kind = EVENT_PROCESS_ENDED});
    send(EVENT_ALLOCATED, 1, 0x2000, 120, 1);
    assert_int_equal(group.peak_bytes, 250);
    ledger_destroy(child);
}

TEST(the_groups_peak_has_pythons_objects)
{
    send(EVENT_ALLOCATED, 1, 0x1000, 100, 1);
    send(EVENT_OBJECT_MADE, 1, 0x2000, 30, 1);

    struct ledger *child = ledger_fork(ledger, 0);
    assert_int_equal(group.peak_bytes, 260);
    ledger_apply(child, &(struct event){.kind = EVENT_PROCESS_ENDED});
    send(EVENT_OBJECT_FREED, 1, 0x2000, 0, 0);
    assert_int_equal(group.heap_bytes, 100);
    ledger_destroy(child);
}

static void annotate(uint32_t call, const char *text, uint64_t first, uint64_t second,
                     uint64_t third)
{
    struct annotation annotation = {call, {first, second, third, 0}, {{TEXT_WHOLE, text}}};

    ledger_apply(ledger,
                 &(struct event){EVENT_ANNOTATED, 1, .stack = {1}, .annotation = &annotation});
}

static size_t bytes_in_use(void)
{
    struct mallinfo2 info = mallinfo2();

    return info.uordblks + info.hblkhd;
}

/* Each number has a site, a heap block, a mapping and a tagged block in a pool. */
static void add_of_each_kind(uint32_t number)
{
    uint64_t place = (uint64_t)number * 0x1000;

    send(EVENT_ALLOCATED, 1, place, 10, number);
    send(EVENT_MAPPED, 1, 0x100000000 + place, 0x1000, 1);
    annotate(ANNOTATE_ALLOC, "pool", 0, 0x200000000 + place, 10);
    annotate(ANNOTATE_TAG, "origin", 0x200000000 + place, 0, 0);
}

static void remove_of_each_kind(uint32_t number)
{
    uint64_t place = (uint64_t)number * 0x1000;

    send(EVENT_FREED, 1, place, 0, 1);
    send(EVENT_UNMAPPED, 1, 0x100000000 + place, 0x1000, 1);
    annotate(ANNOTATE_FREE, "pool", 0, 0x200000000 + place, 0);
}

/* A sanitizer's allocator reports no bytes, so there only the figures are checked. */
TEST(a_child_that_changes_little_costs_little)
{
    const uint32_t count = 60000;
    struct ledger *parent = ledger;
    size_t at_start = bytes_in_use();

    annotate(ANNOTATE_SCOPE_ENTER, "scope", 0, 0, 0);
    for (uint32_t i = 1; i <= count; i++)
        add_of_each_kind(i);
    for (uint32_t i = 1; i <= count; i += 4)
        remove_of_each_kind(i);

    size_t at_fork = bytes_in_use();

    ledger = ledger_fork(parent, 0);
    add_of_each_kind(count + 1);
    remove_of_each_kind(2);
    remove_of_each_kind(count / 2);
    ledger_apply(ledger, &(struct event){EVENT_UNSEEN, .time_ns = 1000000000});
    ledger_apply(parent, &(struct event){EVENT_RESIDENT, .time_ns = 1000000000});
    assert_between(bytes_in_use() - at_fork, 0, (at_fork - at_start) / 100);
    assert_int_equal(totals(STORAGE_MAPPED)->live_blocks, count / 4 * 3 - 1);
    ledger_destroy(ledger);
    ledger = parent;
    assert_int_equal(totals(STORAGE_MAPPED)->live_blocks, count / 4 * 3);
    assert_int_equal(totals(STORAGE_MALLOC)->live_blocks, count / 4 * 3);
    label_store_free(&group.labels);
}

TEST(a_tag_on_a_mapping_stays_in_its_process)
{
    send(EVENT_MAPPED, 1, 0x10000, 0x4000, 1);

    struct ledger *child = ledger_fork(ledger, 0);

    annotate(ANNOTATE_TAG, "origin", 0x10000, 0, 0);
    ledger_destroy(ledger);
    ledger = child;
    send(EVENT_UNMAPPED, 1, 0x10000, 0x1000, 0);
    totals(STORAGE_MAPPED);
    assert_int_equal(summary.sites.count, 1);
    assert_null(summary.sites.items[0].labels.of[LABEL_ORIGIN]);
    assert_int_equal(summary.sites.items[0].figures.tally.live_bytes, 0x3000);
    label_store_free(&group.labels);
}

TEST(blocks_that_may_have_ended_unseen_do_not_escape_in_a_child)
{
    struct ledger *parent = ledger;

    annotate(ANNOTATE_SCOPE_ENTER, "scope", 0, 0, 0);
    send(EVENT_ALLOCATED, 1, 0x1000, 10, 1);
    send(EVENT_UNSEEN, 1, 0, 0, 0);
    ledger = ledger_fork(parent, 0);
    ledger_destroy(parent);
    send(EVENT_ALLOCATED, 1, 0x2000, 20, 1);
    annotate(ANNOTATE_SCOPE_CLOSE, "scope", 0, 0, 0);
    totals(STORAGE_MALLOC);
    assert_int_equal(summary.findings.count, 1);
    assert_int_equal(summary.findings.items[0].figures.bytes, 20);
    label_store_free(&group.labels);
}

TEST(block_limit_is_reported_and_ends_findings)
{
    group.limits.live_blocks = 2;
    for (uint64_t i = 1; i <= 3; i++)
        send(EVENT_ALLOCATED, 1, i * 0x1000, 1, 1);
    send(EVENT_FREED, 1, 0x3000, 0, 1);
    assert_note("2 live blocks");
    assert_int_equal(summary.figures.dropped_events, 1);
    assert_int_equal(summary.findings.count, 0);
}

TEST(an_object_ends_when_its_address_is_reused_after_a_drop)
{
    for (uint64_t i = 1; i <= 20000; i++)
        send(EVENT_OBJECT_MADE, 1, 16 * i, 16, 1);
    send(EVENT_DROPPED, 1, 0, 20000, 0);
    for (uint64_t i = 1; i <= 20000; i++) {
        send(EVENT_OBJECT_MADE, 1, 16 * i, 16, 1);
        send(EVENT_OBJECT_FREED, 1, 16 * i, 0, 0);
    }
    totals(STORAGE_MALLOC);
    assert_int_equal(summary.sites.items[0].figures.tally.allocations, 40000);
    assert_int_equal(summary.sites.items[0].figures.tally.live_blocks, 0);
}

TEST(a_large_untracked_object_is_freed_once)
{
    send(EVENT_DROPPED, 1, 0, 1, 0);
    send(EVENT_OBJECT_FREED, 1, 0x1000, 0, 0);
    send(EVENT_FREED, 1, 0x1000, 0, 1);
    totals(STORAGE_MALLOC);
    assert_int_equal(summary.figures.untracked_frees, 1);
}

TEST(site_limit_keeps_the_totals)
{
    group.limits.sites = 2;
    for (uint32_t i = 1; i <= 10; i++)
        send(EVENT_ALLOCATED, 1, (uint64_t)i * 0x1000, 10, i);
    assert_note("2 sites");
    assert_int_equal(summary.sites.count, 3);
    assert_int_equal(summary.sites.items[2].figures.tally.live_bytes, 80);
}

TEST(finding_limit_is_reported)
{
    group.limits.findings = 2;
    for (uint32_t i = 1; i <= 10; i++)
        send(EVENT_FREED, 1, 0x1000, 0, i);
    assert_note("2 distinct findings");
    assert_int_equal(summary.findings.count, 2);
}

TEST(mapping_limit_is_reported)
{
    group.limits.mapping_pieces = 2;
    for (uint64_t i = 1; i <= 3; i++)
        send(EVENT_MAPPED, 1, i * 0x10000, 1, 1);
    assert_note("2 mappings");
}

TEST(ended_threads_do_not_count_toward_their_limit)
{
    group.limits.threads = 4;
    for (uint32_t tid = 1; tid <= 100; tid++) {
        send(EVENT_ALLOCATED, tid, (uint64_t)tid * 0x1000, 1, 1);
        send(EVENT_THREAD_ENDED, tid, 0, 0, 0);
    }
    totals(STORAGE_MALLOC);
    assert_int_equal(summary.notes.count, 0);
    for (uint32_t tid = 101; tid <= 110; tid++)
        send(EVENT_ALLOCATED, tid, (uint64_t)tid * 0x1000, 1, 1);
    assert_note("4 threads");
}

#define WITH_LEDGER(test) cmocka_unit_test_setup_teardown(test, begin, end)

RUN_TESTS(WITH_LEDGER(another_thread_gets_the_address_during_realloc),
          WITH_LEDGER(another_thread_gets_the_range_during_mremap),
          WITH_LEDGER(another_thread_gets_the_address_unseen_during_realloc),
          WITH_LEDGER(a_resize_across_a_drop_has_no_stack),
          WITH_LEDGER(munmap_that_the_kernel_refuses_changes_nothing),
          WITH_LEDGER(double_free_keeps_its_stacks_and_counts_repeats),
          WITH_LEDGER(the_allocators_own_frees_are_no_findings),
          WITH_LEDGER(the_groups_peak_is_one_moment),
          WITH_LEDGER(the_groups_peak_has_pythons_objects),
          WITH_LEDGER(a_child_that_changes_little_costs_little),
          WITH_LEDGER(a_tag_on_a_mapping_stays_in_its_process),
          WITH_LEDGER(blocks_that_may_have_ended_unseen_do_not_escape_in_a_child),
          WITH_LEDGER(block_limit_is_reported_and_ends_findings),
          WITH_LEDGER(an_object_ends_when_its_address_is_reused_after_a_drop),
          WITH_LEDGER(a_large_untracked_object_is_freed_once),
          WITH_LEDGER(site_limit_keeps_the_totals), WITH_LEDGER(finding_limit_is_reported),
          WITH_LEDGER(mapping_limit_is_reported),
          WITH_LEDGER(ended_threads_do_not_count_toward_their_limit))
