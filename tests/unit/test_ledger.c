/* The ledger's races and limits, on invented events. */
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
    return &summary.totals[storage].tally;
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
    assert_int_equal(summary.findings.count + summary.untracked_frees, 0);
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

TEST(block_limit_is_reported_and_ends_findings)
{
    group.limits.live_blocks = 2;
    for (uint64_t i = 1; i <= 3; i++)
        send(EVENT_ALLOCATED, 1, i * 0x1000, 1, 1);
    send(EVENT_FREED, 1, 0x3000, 0, 1);
    assert_note("2 live blocks");
    assert_int_equal(summary.dropped_events, 1);
    assert_int_equal(summary.findings.count, 0);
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
          WITH_LEDGER(munmap_that_the_kernel_refuses_changes_nothing),
          WITH_LEDGER(double_free_keeps_its_stacks_and_counts_repeats),
          WITH_LEDGER(the_allocators_own_frees_are_no_findings),
          WITH_LEDGER(the_groups_peak_is_one_moment),
          WITH_LEDGER(block_limit_is_reported_and_ends_findings),
          WITH_LEDGER(site_limit_keeps_the_totals), WITH_LEDGER(finding_limit_is_reported),
          WITH_LEDGER(mapping_limit_is_reported),
          WITH_LEDGER(ended_threads_do_not_count_toward_their_limit))
