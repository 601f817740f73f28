/* What the daemon says of a case, and how long it goes on sampling. */
#include "daemon/conclusion.h"
#include "daemon/patience.h"
#include "invented_profile.h"
#include "unit.h"

static FILE *log_file;

__attribute__((format(printf, 1, 2))) static void say(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    vfprintf(log_file, format, arguments);
    va_end(arguments);
    fputc('\n', log_file);
}

static const struct folding_options folding;
static const struct daemon_options options = {.folding = &folding, .say = say};

static char *log_of(const struct profile *profile)
{
    struct text_buffer buffer;

    log_file = text_buffer_open(&buffer);
    conclusion_say(&options, profile, NULL);
    return text_buffer_close(&buffer);
}

TEST(growth_at_no_site_is_never_called_no_growth)
{
    struct profile *profile = invent_profile(30);
    struct profile_process *process = vector_last(&profile->processes);

    invent_site(profile, "load", STORAGE_MALLOC, MIB);
    invent_site(profile, "reserve", STORAGE_MAPPED, 512 * MIB)->residence =
        (struct site_residence){.is_known = true, .untouched_bytes = 512 * MIB};

    AUTO_FREE char *steady = log_of(profile);
    assert_non_null(strstr(steady, "no site that is known to keep growing; the largest is load"));

    process->figures.unexplained_bytes = 40 * MIB;
    AUTO_FREE char *unexplained = log_of(profile);
    assert_string_equal(
        unexplained,
        "app (pid 7): resident memory has climbed by 40.0 MiB that no site explains\n");

    process->figures.unexplained_bytes = 0;
    process->figures.file_gain_bytes = 9 * MIB;
    AUTO_FREE char *files = log_of(profile);
    assert_string_equal(files, "app (pid 7): open files in memory have grown by 9.0 MiB\n");
    profile_destroy(profile);
}

TEST(touches_are_named_as_such_and_advice_follows)
{
    struct profile *profile = invent_profile(30);

    vector_last(&profile->processes)->resident.end = invent_look(30, 60 * MIB);
    invent_site(profile, "fill", STORAGE_TOUCHED, 30 * MIB)->settled =
        (struct settled_growth){CAUSE_TOUCHES, 30 * MIB, MIB};

    AUTO_FREE char *log = log_of(profile);

    assert_non_null(strstr(log, "grows by about 1.0 MiB/s in memory first touched by fill"));
    assert_non_null(strstr(log, "malloc_trim(0)"));
    profile_destroy(profile);
}

static bool lasts(const struct profile *profile)
{
    return patience_lasts(&(struct patience){.quiet_span_ns = SECOND_NS}, &options, profile,
                          8 * MIB);
}

TEST(sampling_goes_on_only_for_growth_that_may_be_in_the_heap)
{
    struct profile *profile = invent_profile(30);
    struct profile_process *process = vector_last(&profile->processes);

    profile->sample_interval = MIB / 2;
    process->resident.start = invent_look(0, 0);
    process->resident.end = invent_look(30, 0);
    process->figures.unexplained_bytes = 8 * MIB;
    assert_true(lasts(profile));
    process->resident.end.shared = 8 * MIB;
    assert_false(lasts(profile));

    process->figures.unexplained_bytes = 0;
    process->figures.file_gain_bytes = 8 * MIB;
    assert_false(lasts(profile));
    process->figures.file_gain_bytes = 0;
    assert_true(lasts(profile));
    invent_site(profile, "fill", STORAGE_TOUCHED, 8 * MIB)->settled =
        (struct settled_growth){CAUSE_TOUCHES, 8 * MIB, MIB};
    assert_false(lasts(profile));
    profile_destroy(profile);
}

RUN_TESTS(cmocka_unit_test(growth_at_no_site_is_never_called_no_growth),
          cmocka_unit_test(touches_are_named_as_such_and_advice_follows),
          cmocka_unit_test(sampling_goes_on_only_for_growth_that_may_be_in_the_heap))
