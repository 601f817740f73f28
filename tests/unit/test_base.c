#include <math.h>

#include "base/clock.h"
#include "base/interner.h"
#include "base/json_writer.h"
#include "base/shared_map.h"
#include "base/text.h"
#include "base/units.h"
#include "base/whole.h"
#include "base/word_map.h"
#include "unit.h"

TEST(sizes_as_people_type_them)
{
    static const struct {
        const char *text;
        uint64_t bytes;
    } good[] = {{"512K", 524288}, {"512k", 524288},     {"512KiB", 524288}, {"512 kB", 524288},
                {"4096", 4096},   {"1.5G", 1610612736}, {".5M", 524288},    {"7B", 7}};
    static const char *const bad[] = {"",     "K",  "-1",  "1e3", "0x10",
                                      "1,5G", "5X", "5KK", "nan", "99999999999T"};
    struct error error;
    uint64_t bytes;

    for (size_t i = 0; i < ARRAY_LENGTH(good); i++) {
        assert_true(parse_size(good[i].text, &bytes, &error));
        assert_int_equal(bytes, good[i].bytes);
    }
    for (size_t i = 0; i < ARRAY_LENGTH(bad); i++)
        assert_false(parse_size(bad[i], &bytes, &error));
}

TEST(a_value_that_does_not_fit_becomes_the_nearest_whole_number)
{
    static const struct {
        double value;
        int64_t whole;
    } cases[] = {{0, 0},
                 {2.9, 2},
                 {0x1p63 - 1024, INT64_MAX - 1023},
                 {0x1p63, INT64_MAX},
                 {0x1p64, INT64_MAX},
                 {INFINITY, INT64_MAX},
                 {NAN, 0}};

    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        assert_true(whole_from(cases[i].value) == (uint64_t)cases[i].whole);
        assert_true(whole_from(-cases[i].value) == 0);
        assert_true(signed_whole_from(cases[i].value) == cases[i].whole);
        assert_true(signed_whole_from(-cases[i].value) == -cases[i].whole);
    }
    assert_true(whole_magnitude(-3) == 3 && whole_magnitude(3) == 3);
    assert_true(whole_magnitude(INT64_MIN) == UINT64_C(1) << 63);
}

TEST(durations_as_people_type_them)
{
    struct error error;
    uint64_t time;

    assert_true(parse_duration("30", &time, &error) && time == 30 * SECOND_NS);
    assert_true(parse_duration("0.1s", &time, &error) && time == 100 * MILLISECOND_NS);
    assert_true(parse_duration("250ms", &time, &error) && time == 250 * MILLISECOND_NS);
    assert_true(parse_duration("5m", &time, &error) && time == 300 * SECOND_NS);
    assert_true(parse_duration("1h", &time, &error) && time == 3600 * SECOND_NS);
    assert_false(parse_duration("1h30m", &time, &error));
    assert_false(parse_duration("-5s", &time, &error));
}

TEST(figures_as_people_read_them)
{
    assert_string_equal(format_size(1023).text, "1023 B");
    assert_string_equal(format_size(1536).text, "1.5 KiB");
    assert_string_equal(format_size((1 << 20) - 1).text, "1.0 MiB");
    assert_string_equal(format_size(UINT64_MAX).text, "16.0 EiB");
    assert_string_equal(format_counted(1, "block").text, "1 block");
    assert_string_equal(format_counted(1234567, "process").text, "1,234,567 processes");
    assert_string_equal(format_duration(3725 * SECOND_NS).text, "1 h 2 min");
    assert_string_equal(format_share(1, 100000).text, "<1%");
    assert_string_equal(format_share(99999, 100000).text, ">99%");
    assert_string_equal(format_share(5, 5).text, "100%");
    assert_string_equal(format_slowdown(1, 1000).text, "under 1% slower");
    assert_string_equal(format_slowdown(20, 100).text, "about 25% slower");
    assert_string_equal(format_slowdown(60, 100).text, "about 2.5 times slower");
    assert_string_equal(format_slowdown(80, 100).text, "about 5 times slower or more");
    assert_string_equal(format_slowdown(120, 100).text, "over 10 times slower");
}

TEST(bytes_become_printable_text)
{
    static const char *const cases[][2] = {
        {"plain \xc3\xa9 \xf0\x9f\x90\x98", "plain \xc3\xa9 \xf0\x9f\x90\x98"},
        {"\033[2J\n", "\\x1b[2J\\x0a"},
        {"\xc2\x9b", "\\xc2\\x9b"},          /* a one-character escape */
        {"\xe2\x80\xae", "\\xe2\\x80\\xae"}, /* NOLINT(misc-misleading-bidirectional) */
        {"\xc0\xaf", "\\xc0\\xaf"},          /* overlong */
        {"\xed\xa0\x80", "\\xed\\xa0\\x80"}, /* a surrogate */
        {"\xe2\x82", "\\xe2\\x82"},          /* cut short */
    };

    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        AUTO_FREE char *text = text_printable(cases[i][0]);

        assert_string_equal(text, cases[i][1]);
    }
}

TEST(json_is_valid_for_any_bytes)
{
    AUTO_FREE struct json_writer *json = memory_zeroed(1, sizeof(*json));
    AUTO_FREE char *text = NULL;
    size_t size;

    json->out = open_memstream(&text, &size);
    json_open(json, NULL, '{');
    json_put_string(json, "name", "\"\\\n\xff\xc3\xa9");
    json_open(json, "list", '[');
    json_put_number(json, NULL, UINT64_MAX);
    json_put_nonzero(json, NULL, 0);
    json_put_hex(json, NULL, 255);
    json_close(json, ']');
    json_close(json, '}');
    json_finish(json);
    fclose(json->out);
    assert_string_equal(text, "{\"name\":\"\\\"\\\\\\u000a\\ufffd\xc3\xa9\","
                              "\"list\":[18446744073709551615,null,\"0xff\"]}\n");
}

struct shared_record {
    uint64_t key;
    uint64_t value;
};

TEST(word_map_agrees_with_an_array)
{
    enum {
        KEYS = 300
    };
    uint64_t values[KEYS] = {0};
    WORD_MAP(struct shared_record) map = {0};
    uint64_t seed = 1;

    for (uint64_t step = 1; step < 200000; step++) {
        uint64_t key = 1 + random_below(&seed, KEYS - 1);
        struct shared_record *record = word_map_find(&map, key);

        assert_int_equal(record ? record->value : 0, values[key]);
        values[key] = record && random_below(&seed, 2) ? 0 : step;
        if (values[key])
            word_map_obtain(&map, key)->value = step;
        else
            word_map_remove(&map, record);
    }
    assert_between(map.table.capacity, 1, 2 * KEYS);
    word_map_free(&map);
}

enum {
    SHARED_KEYS = 60000, /* enough for a second page of shards */
    SHARED_COPIES = 4,
};

struct shared_model {
    struct shared_map map;
    uint32_t values[SHARED_KEYS]; /* 0 where there is no record */
};

static const struct item_type shared_record_type = {sizeof(struct shared_record), NULL};

static void check_and_free(struct shared_model *model)
{
    struct shared_map_cursor cursor = {0};
    const struct shared_record *record;
    size_t count = 0;

    for (uint64_t key = 1; key < SHARED_KEYS; key++) {
        record = shared_map_find(&model->map, &shared_record_type, key);
        assert_int_equal(record ? record->value : 0, model->values[key]);
        count += record != NULL;
    }
    assert_int_equal(model->map.count, count);
    while (shared_map_next(&model->map, &shared_record_type, &cursor))
        count--;
    assert_int_equal(count, 0);
    shared_map_free(&model->map, &shared_record_type, NULL);
}

TEST(copies_of_a_shared_map_do_not_see_each_others_changes)
{
    AUTO_FREE struct shared_model *models = memory_zeroed(SHARED_COPIES, sizeof(*models));
    uint64_t seed = 1;

    for (uint32_t step = 1; step <= 500000; step++) {
        size_t index = random_below(&seed, SHARED_COPIES);
        struct shared_model *model = &models[index];
        uint64_t key = 1 + random_below(&seed, SHARED_KEYS - 1);
        struct shared_record *record = shared_map_obtain(&model->map, &shared_record_type, key);

        assert_int_equal(record->value, model->values[key]);
        record->value = model->values[key] = step % 8 ? step : 0;
        if (!record->value)
            shared_map_remove(&model->map, &shared_record_type, record);
        if (step % (step < 2000 ? 200 : 20000) == 0) {
            struct shared_model *copy = &models[(index + 1) % SHARED_COPIES];

            check_and_free(copy);
            *copy = *model;
            copy->map = shared_map_copy(&model->map);
        }
    }
    assert_true(models[0].map.others.pages.count > 1);
    for (size_t i = 0; i < SHARED_COPIES; i++)
        check_and_free(&models[i]);
}

TEST(interned_bytes_keep_their_id_and_place)
{
    struct interner interner = {0};
    const char *first = interner_string(&interner, "first");

    for (uint32_t i = 1; i < 10000; i++)
        assert_int_equal(interner_add(&interner, &i, sizeof(i)), i);
    for (uint32_t i = 1; i < 10000; i++)
        assert_int_equal(interner_find(&interner, &i, sizeof(i)), i);
    assert_int_equal(interner_find(&interner, "", 0), INTERNER_ABSENT);
    assert_ptr_equal(interner_string(&interner, "first"), first);
    interner_free(&interner);
}

TEST(a_text_buffer_tells_how_much_it_has)
{
    struct text_buffer buffer;
    FILE *out = text_buffer_open(&buffer);

    assert_int_equal(ftell(out), 0);
    fprintf(out, "%20000d", 1);
    assert_int_equal(ftell(out), 20000);
    free(text_buffer_close(&buffer));
}

RUN_TESTS(cmocka_unit_test(a_text_buffer_tells_how_much_it_has),
          cmocka_unit_test(sizes_as_people_type_them),
          cmocka_unit_test(a_value_that_does_not_fit_becomes_the_nearest_whole_number),
          cmocka_unit_test(durations_as_people_type_them),
          cmocka_unit_test(figures_as_people_read_them),
          cmocka_unit_test(bytes_become_printable_text),
          cmocka_unit_test(json_is_valid_for_any_bytes),
          cmocka_unit_test(word_map_agrees_with_an_array),
          cmocka_unit_test(copies_of_a_shared_map_do_not_see_each_others_changes),
          cmocka_unit_test(interned_bytes_keep_their_id_and_place))
