/* Walks the tables of model/fields.h, so that a new row is tested without a line here. */
#include "unit.h"

#include <math.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/text.h"
#include "dump/dump.h"
#include "dump/stream.h"
#include "profile/append.h"

/* Where a section's struct lies, in a process or in a site, and where docs/dump.md has its keys. */
struct placed_section {
    const struct field_section *section;
    bool is_of_site;
    size_t offset;
    const char *heading;
    const char *table_row; /* the key of the object that holds them, or NULL */
};

#define IN_PROCESS(member) false, offsetof(struct profile_process, member)
#define IN_SITE(member) true, offsetof(struct profile_site, member)
#define PROCESS_HEADING "## Process\n"
#define SITE_HEADING "## Totals and sites\n"

static const struct placed_section sections[] = {
    {&fact_fields, IN_PROCESS(facts), PROCESS_HEADING, NULL},
    {&process_fields, IN_PROCESS(figures), PROCESS_HEADING, NULL},
    {&process_tick_fields, IN_PROCESS(figures.ticks), PROCESS_HEADING, "frame_marks"},
    {&tally_fields, IN_PROCESS(figures.totals[STORAGE_MALLOC].tally), SITE_HEADING, NULL},
    {&tally_fields, IN_PROCESS(figures.totals[STORAGE_MAPPED].tally), SITE_HEADING, NULL},
    {&peak_fields, IN_PROCESS(figures.totals[STORAGE_MALLOC]), SITE_HEADING, NULL},
    {&peak_fields, IN_PROCESS(figures.totals[STORAGE_MAPPED]), SITE_HEADING, NULL},
    {&tally_fields, IN_SITE(figures.tally), SITE_HEADING, NULL},
    {&site_fields, IN_SITE(figures), SITE_HEADING, NULL},
    {&variance_fields, IN_SITE(figures.variances), SITE_HEADING, "error"},
    {&site_tick_fields, IN_SITE(figures.in_ticks), SITE_HEADING, "in_frames"},
    {0},
};

/* The profile's one site is a pool's, so of all records only it can have cancelled blocks. */
static bool applies(const struct placed_section *placed, const struct field *field)
{
    return field->presence != PUT_IF_CANCELLABLE || placed->is_of_site;
}

static void *place_in(struct profile_process *process, const struct placed_section *placed,
                      const struct field *field)
{
    char *owner = placed->is_of_site ? (char *)process->sites.items : (char *)process;

    return field_place(field, owner + placed->offset);
}

/* A variance is got and set as its square root, which is what survives a dump. */
static uint64_t get(const struct profile *profile, const struct placed_section *placed,
                    const struct field *field)
{
    const void *place = place_in(vector_last(&profile->processes), placed, field);

    return field->kind == KIND_VARIANCE ? (uint64_t)sqrt(*(const double *)place)
                                        : *(const uint64_t *)place;
}

static void set(struct profile *profile, const struct placed_section *placed,
                const struct field *field, uint64_t value)
{
    void *place = place_in(vector_last(&profile->processes), placed, field);

    if (field->kind == KIND_VARIANCE)
        *(double *)place = (double)(value * value);
    else
        *(uint64_t *)place = value;
}

/* One sampled process with one site, in which each field has a value of its own. */
static struct profile *full_profile(void)
{
    static const uint32_t stack[] = {0};
    struct profile *profile = profile_create();
    struct profile_process process = {
        .facts = {.pid = 7, .comm = string_copy("test"), .sampler = SAMPLER_BPF}};
    uint64_t value = 1000;

    vector_push(&process.sites, (struct profile_site){.stack = {.frames = stack, .depth = 1},
                                                      .storage = STORAGE_POOLED});
    vector_push(&profile->frames, (struct profile_frame){.function = "main"});
    vector_push(&profile->processes, process);
    for (const struct placed_section *placed = sections; placed->section; placed++) {
        FIELDS_FOR_EACH(field, placed->section)
            set(profile, placed, field, applies(placed, field) ? value += 10 : 0);
    }
    return profile;
}

static void assert_same_fields(const struct profile *got, const struct profile *wanted)
{
    for (const struct placed_section *placed = sections; placed->section; placed++) {
        FIELDS_FOR_EACH(field, placed->section) {
            if (get(got, placed, field) != get(wanted, placed, field))
                fail_msg("%s has not arrived", field->key);
        }
    }
}

TEST(each_field_survives_a_dump)
{
    struct profile *written = full_profile();
    AUTO_FCLOSE FILE *file = fdopen(memfd_create("dump", MFD_CLOEXEC), "w+");
    struct error error;

    assert_non_null(file);
    dump_write(file, written);
    assert_int_equal(fflush(file), 0);
    assert_int_equal(lseek(fileno(file), 0, SEEK_SET), 0);

    struct profile *loaded = dump_read(fileno(file), NULL, &error);

    assert_non_null(loaded);
    assert_same_fields(loaded, written);
    profile_destroy(loaded);
    profile_destroy(written);
}

/* Passes one update from the writer to the reader, and returns whether it had a process. */
static bool pass_update(struct stream_writer *writer, struct stream_reader *reader,
                        const struct profile *profile)
{
    struct text_buffer buffer;
    struct error error;

    stream_write_update(writer, text_buffer_open(&buffer), profile);

    AUTO_FREE char *text = text_buffer_close(&buffer);
    bool has_process = !strstr(text, "\"processes\":[]");

    for (char *rest = text; rest;)
        assert_int_not_equal(stream_read_line(reader, strsep(&rest, "\n"), &error), STREAM_BROKEN);
    return has_process;
}

static void check_change(const struct placed_section *placed, const struct field *field)
{
    struct stream_writer *writer = stream_writer_create();
    struct stream_reader *reader = stream_reader_create();
    struct profile *profile = full_profile();

    assert_true(pass_update(writer, reader, profile));
    assert_false(pass_update(writer, reader, profile));
    if (field->kind == KIND_PRESENT) {
        set(profile, placed, field, get(profile, placed, field) + 1);
        assert_false(pass_update(writer, reader, profile));
        set(profile, placed, field, get(profile, placed, field) - 1);
    } else {
        set(profile, placed, field, get(profile, placed, field) + 1);
        if (!pass_update(writer, reader, profile))
            fail_msg("a change of %s was not sent", field->key);
    }

    struct profile *received = stream_reader_profile(reader);

    assert_same_fields(received, profile);
    profile_destroy(received);
    profile_destroy(profile);
    stream_reader_destroy(reader);
    stream_writer_destroy(writer);
}

TEST(a_change_of_any_field_is_streamed)
{
    for (const struct placed_section *placed = sections; placed->section; placed++) {
        FIELDS_FOR_EACH(field, placed->section) {
            if (applies(placed, field))
                check_change(placed, field);
        }
    }
}

/* The sanitized build would notice a read of what the reader has freed. */
TEST(a_streamed_profile_outlives_its_reader)
{
    struct stream_writer *writer = stream_writer_create();
    struct stream_reader *reader = stream_reader_create();
    struct profile *sent = full_profile();

    pass_update(writer, reader, sent);

    struct profile *received = stream_reader_profile(reader);

    stream_reader_destroy(reader);
    assert_string_equal(
        profile_frame_at(received, &received->processes.items->sites.items->stack, 0)->function,
        "main");
    profile_destroy(received);
    profile_destroy(sent);
    stream_writer_destroy(writer);
}

TEST(sums_have_each_field_that_adds_up)
{
    struct profile *part = full_profile();
    struct profile *sum = full_profile();
    struct profile_process *from = part->processes.items;
    struct profile_process *to = sum->processes.items;

    process_figures_add(&to->figures, &from->figures);
    site_figures_add(&to->sites.items->figures, &from->sites.items->figures);
    for (const struct placed_section *placed = sections; placed->section; placed++) {
        FIELDS_FOR_EACH(field, placed->section) {
            uint64_t value = get(part, placed, field);
            bool is_added = placed->section != &fact_fields && field_kind_adds_up(field->kind);

            if (field->kind == KIND_VARIANCE)
                assert_int_equal(*(double *)place_in(to, placed, field), 2 * value * value);
            else
                assert_int_equal(get(sum, placed, field), is_added ? 2 * value : value);
        }
    }
    profile_destroy(sum);
    profile_destroy(part);
}

TEST(appending_keeps_each_field_and_moves_the_moments)
{
    struct profile *part = full_profile();
    struct profile *whole = profile_create();

    profile_append(whole, part, 5);
    for (const struct placed_section *placed = sections; placed->section; placed++) {
        FIELDS_FOR_EACH(field, placed->section) {
            bool is_moment = field->kind == KIND_MOMENT || field->kind == KIND_PRESENT;

            assert_int_equal(get(whole, placed, field),
                             get(part, placed, field) + (is_moment ? 5 : 0));
        }
    }
    profile_destroy(whole);
    profile_destroy(part);
}

/* A copy of the text from `start` up to `end`, or up to its own end. */
static char *text_between(const char *text, const char *start, const char *end)
{
    const char *first = strstr(text, start) ?: "";
    const char *last = *first ? strstr(first + 1, end) : NULL;

    return last ? string_format("%.*s", (int)(last - first), first) : string_copy(first);
}

TEST(each_key_is_documented)
{
    static char page[1 << 16];
    AUTO_FCLOSE FILE *file = fopen("docs/dump.md", "re");

    if (!file) {
        fail_msg("run this test from the top of the source tree");
        return;
    }
    assert_between(fread(page, 1, sizeof(page), file), 1, sizeof(page) - 1);
    for (const struct placed_section *placed = sections; placed->section; placed++) {
        AUTO_FREE char *part = text_between(page, placed->heading, "\n## ");
        AUTO_FREE char *row_start = string_format("\n| `%s` |", placed->table_row ?: "");
        AUTO_FREE char *row = text_between(part, row_start, "\n");

        FIELDS_FOR_EACH(field, placed->section) {
            AUTO_FREE char *quoted = string_format("`%s`", field->key);

            if (!strstr(placed->table_row ? row : part, quoted))
                fail_msg("docs/dump.md lacks %s under %s", quoted, placed->heading);
        }
    }
}

RUN_TESTS(cmocka_unit_test(each_field_survives_a_dump),
          cmocka_unit_test(a_change_of_any_field_is_streamed),
          cmocka_unit_test(a_streamed_profile_outlives_its_reader),
          cmocka_unit_test(sums_have_each_field_that_adds_up),
          cmocka_unit_test(appending_keeps_each_field_and_moves_the_moments),
          cmocka_unit_test(each_key_is_documented))
