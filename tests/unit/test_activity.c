/* What the live view and the metrics make of resident memory. */
#include "invented_profile.h"
#include "report/activity_resident.h"
#include "report/activity_table.h"
#include "report/metrics.h"
#include "unit.h"

static const struct text_options options = {.width = 80};

static char *summary_of(const struct activity *activity)
{
    struct text_buffer buffer;

    activity_write_summary(text_buffer_open(&buffer), activity, &options);
    return text_buffer_close(&buffer);
}

static void assert_order(const struct activity *activity, enum column column, const char *first,
                         const char *second)
{
    row_list rows = activity_table_rows(activity, &(struct row_order){.column = column});

    assert_string_equal(rows.items[0]->name, first);
    assert_string_equal(rows.items[1]->name, second);
    vector_free(&rows);
}

static struct profile *with_each_kind_of_site(uint64_t seconds)
{
    struct profile *profile = invent_profile(seconds);

    invent_site(profile, "cache", STORAGE_MALLOC, seconds * 10 * MIB)->settled.cause =
        CAUSE_REPLACES;
    invent_site(profile, "leak", STORAGE_MALLOC, seconds * MIB);
    invent_site(profile, "reserve", STORAGE_MAPPED, seconds * 512 * MIB)->residence =
        (struct site_residence){.is_known = true, .untouched_bytes = seconds * 512 * MIB};
    invent_site(profile, "fill", STORAGE_TOUCHED, seconds * 2 * MIB)->settled =
        (struct settled_growth){CAUSE_TOUCHES, seconds * 2 * MIB, 2 * MIB};
    return profile;
}

TEST(rows_are_ranked_by_what_is_resident)
{
    struct activity *activity = activity_create(&options.folding, GROUP_LINE);

    activity_update(activity, with_each_kind_of_site(1));
    activity_mark(activity);
    activity_update(activity, with_each_kind_of_site(2));
    assert_order(activity, COLUMN_LIVE, "cache", "fill");
    assert_order(activity, COLUMN_GROWTH, "fill", "leak");
    assert_order(activity, COLUMN_CHANGE, "fill", "leak");

    AUTO_FREE char *summary = summary_of(activity);

    assert_non_null(strstr(summary, " [replaces] cache"));
    assert_non_null(strstr(summary, " [mapped, 0B resident] reserve"));
    assert_non_null(strstr(summary, " ~4.0M "));
    assert_non_null(strstr(summary, "^first touched by fill"));
    activity_destroy(activity);
}

/* A launched command, a child of it, a process that was attached to, and one with no reading. */
static struct profile *with_each_kind_of_process(uint64_t seconds)
{
    struct profile *profile = invent_profile(seconds);

    vector_last(&profile->processes)->facts.from_start = true;
    invent_process(profile, 8)->facts.from_start = true;
    invent_process(profile, 9)->resident.start = invent_look(0, 0);
    VECTOR_FOR_EACH(process, &profile->processes)
        process->figures.rss_bytes = (100 + seconds) * MIB;
    invent_process(profile, 10);
    return profile;
}

/* In MiB, or -1 for unknown. */
static void assert_changes(const struct activity *activity, const int64_t *expected)
{
    VECTOR_FOR_EACH(each, &activity->processes)
        assert_int_equal(each->knows_resident_change ? each->resident_change / (int64_t)MIB : -1,
                         *expected++);
}

TEST(the_change_in_resident_memory_is_true_or_unknown)
{
    struct activity *activity = activity_create(&options.folding, GROUP_LINE);

    activity_update(activity, with_each_kind_of_process(1));
    assert_changes(activity, (int64_t[]){101, -1, 1, -1});
    activity_update(activity, with_each_kind_of_process(3));
    assert_changes(activity, (int64_t[]){103, 2, 3, -1});
    activity_mark(activity);
    activity_update(activity, with_each_kind_of_process(4));
    assert_changes(activity, (int64_t[]){1, 1, 1, -1});

    AUTO_FREE char *summary = summary_of(activity);

    assert_non_null(strstr(summary, "      10     0B     0B        ?      ? "));
    activity_destroy(activity);
}

TEST(growth_at_no_site_is_shown_however_little_room_there_is)
{
    struct activity *activity = activity_create(&options.folding, GROUP_LINE);
    struct profile *profile = invent_profile(5);
    struct profile_process *process = vector_last(&profile->processes);

    process->resident.start = invent_look(0, 0);
    process->resident.end = invent_look(5, 60 * MIB);
    process->figures.unexplained_bytes = 40 * MIB;
    activity_update(activity, profile);
    for (size_t room = 0; room <= 8; room++) {
        struct text_buffer buffer;
        struct page page = activity_page(text_buffer_open(&buffer), activity, &options);
        size_t lines = 0;

        activity_print_resident(&page, activity, 0, room);

        AUTO_FREE char *text = text_buffer_close(&buffer);
        for (const char *at = text; *at; at++)
            lines += *at == '\n';
        assert_between(lines, 1, room ?: 1);
        assert_non_null(strstr(text, "! resident memory has climbed by 40.0 MiB"));
        assert_true(room < 4 || strstr(text, "   start         100M         0B"));
        assert_true(room < 6 || strstr(text, "malloc_trim(0)"));
    }
    activity_destroy(activity);
}

TEST(metrics_count_nothing_twice_and_leave_out_the_unknown)
{
    struct profile *profile = with_each_kind_of_site(1);
    struct profile_process *blind = invent_process(profile, 8);
    struct metric_table table = {0};
    struct text_buffer buffer;

    string_list_free(&blind->facts.allocators);
    blind->resident.end = invent_look(1, 0);
    blind->resident.end.knows_free = false;
    blind->figures.unexplained_bytes = 1000;
    metric_add_profile(&table, profile, &options.folding);
    metric_write(text_buffer_open(&buffer), &table);

    AUTO_FREE char *text = text_buffer_close(&buffer);
    const char *touched = strstr(text, "storage=\"touched\"} 2097152\n");

    assert_non_null(touched);
    assert_null(strstr(strstr(text, "memtrace_site_live_bytes"), "storage=\"touched\""));
    assert_non_null(strstr(text, "unexplained_growth_bytes{pid=\"8\",comm=\"app\"} 1000\n"));
    assert_non_null(strstr(text, "{pid=\"8\",comm=\"app\",part=\"heap\"} 104857600\n"));
    assert_null(strstr(text, "part=\"heap_free\""));
    assert_null(strstr(text, "heap_live_bytes{pid=\"8\""));
    assert_null(strstr(text, "memtrace_resident_bytes{"));
    profile_destroy(profile);
}

RUN_TESTS(cmocka_unit_test(rows_are_ranked_by_what_is_resident),
          cmocka_unit_test(the_change_in_resident_memory_is_true_or_unknown),
          cmocka_unit_test(growth_at_no_site_is_shown_however_little_room_there_is),
          cmocka_unit_test(metrics_count_nothing_twice_and_leave_out_the_unknown))
