/* The tables are those that each version has made of one function, with the lines that it gives. */
#include "stack/python_lines.h"
#include "unit.h"
#include "wire/python.h"

#define TABLE(bytes) (const uint8_t *)(bytes), sizeof(bytes) - 1

static void assert_lines(python_lines lines, const char *expected)
{
    char text[200] = "";

    for (size_t i = 0, length = 0; i < lines.count; i++)
        length += (size_t)snprintf(text + length, sizeof(text) - length, "%u:%u ",
                                   lines.items[i].start, lines.items[i].line);
    assert_string_equal(text, expected);
    vector_free(&lines);
}

TEST(a_call_over_300_lines_with_a_handler)
{
    assert_lines(python_lines_decode(9, 1,
                                     TABLE("\x00\x01\x02\x01\x04\x7f\x00\x7f\x00\x2f\x04\x80\x00"
                                           "\x80\x00\xd3\x08\x7f\x00\x7f\x00\x30\x0e\x01\x16\x01")),
                 "0:2 2:3 6:304 10:3 18:305 32:306 54:307 8388661:0 ");
    assert_lines(python_lines_decode(10, 1,
                                     TABLE("\x02\x01\x04\x01\x00\x7f\x00\x7f\x04\x2f\x00\x81\x00"
                                           "\x81\x06\xd1\x00\x7f\x00\x7f\x04\x32\x0e\xfe\x0a\x01"
                                           "\x04\x01\x08\x80\x02\xfe")),
                 "0:2 2:3 6:304 10:3 16:307 20:305 34:306 44:307 48:0 56:305 58:0 ");
    assert_lines(python_lines_decode(14, 1,
                                     TABLE("\x80\x00\xf0\x02\x70\x04\x05\x0d\xdc\x0c\x0d\x88\x61"
                                           "\xf0\x5a\x09\x00\x0f\x10\x8f\x63\x89\x63\xf3\x5b\x09"
                                           "\x6d\x04\x0d\x13\x88\x01\xf0\x60\x09\x00\x0c\x0d\x80"
                                           "\x48\xf8\xf4\x05\x00\x0c\x0d\xf4\x00\x01\x05\x0d\xdb"
                                           "\x08\x0c\xd8\x0b\x0c\x80\x48\xfb\xf0\x05\x01\x05\x0d"
                                           "\xfa")),
                 "0:1 2:2 4:3 16:304 38:3 48:307 52:0 54:305 74:306 82:307 86:0 94:305 96:0 ");
}

TEST(any_table_gives_runs_in_order_that_end_with_no_line)
{
    uint64_t seed = 17;

    for (unsigned round = 0; round < 300; round++) {
        size_t size = round < 3 ? PYTHON_MAX_TABLE_BYTES : 1 + random_below(&seed, 100);
        AUTO_FREE uint8_t *table = memory_zeroed(size, 1);

        for (size_t i = 0; i < size; i++)
            table[i] = (uint8_t)random_below(&seed, 256);

        python_lines lines =
            python_lines_decode(9 + round % 3, (uint32_t)random_below(&seed, 1000), table, size);
        assert_int_equal(lines.items[0].start, 0);
        for (size_t i = 1; i < lines.count; i++)
            assert_true(lines.items[i - 1].start < lines.items[i].start);
        assert_int_equal(vector_last(&lines)->line, 0);
        vector_free(&lines);
    }
}

RUN_TESTS(cmocka_unit_test(a_call_over_300_lines_with_a_handler),
          cmocka_unit_test(any_table_gives_runs_in_order_that_end_with_no_line))
