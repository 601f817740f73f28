#include "analysis/suppressions.h"
#include "unit.h"

TEST(patterns_match_as_in_leak_sanitizer)
{
    assert_true(suppression_matches("alloc", "my_allocator"));
    assert_true(suppression_matches("^my*tor$", "my_allocator"));
    assert_true(suppression_matches("a*a*r$", "my_allocator"));
    assert_true(suppression_matches("*", "anything"));
    assert_true(suppression_matches("^main$", "main"));
    assert_true(suppression_matches("operator new[]", "operator new[](unsigned long)"));
    assert_false(suppression_matches("^alloc", "my_allocator"));
    assert_false(suppression_matches("alloc$", "my_allocator"));
    assert_false(suppression_matches("^main$", "main_main"));
    assert_false(suppression_matches("ab*ba$", "aba"));
    assert_false(suppression_matches("x", NULL));
}

static void assert_reads(const char *text, size_t size)
{
    struct suppressions suppressions = {0};
    struct error error;

    assert_true(suppressions_parse(&suppressions, text, size, &error));
    assert_int_equal(suppressions.patterns.count, 2);
    assert_string_equal(suppressions.patterns.items[0], "a::b");
    assert_string_equal(suppressions.patterns.items[1], "c#1");
    suppressions_free(&suppressions);
}

#define ASSERT_READS(text) assert_reads(text, sizeof(text) - sizeof((text)[0]))

TEST(files_read_as_people_save_them)
{
    static const uint16_t wide[] = u"\ufeffleak:a::b\r\nleak:c#1\r\n";

    ASSERT_READS("leak:a::b\nleak:c#1");
    ASSERT_READS("\xef\xbb\xbfleak:a::b\r\n\r\nleak:c#1\r\n");
    ASSERT_READS("leak:a::b\rleak:c#1\r");
    ASSERT_READS("# note\n\t Leak : a::b\xc2\xa0 # why\n  # note\nleak:c#1\nleak:a::b\n");
    assert_reads((const char *)wide, sizeof(wide) - sizeof(wide[0]));
}

TEST(a_bad_line_is_named)
{
    static const char *const bad[] = {"leak:a\r\nrace:b", "leak:a\nleak:", "\nmalloc"};
    struct suppressions suppressions = {0};
    struct error error;

    for (size_t i = 0; i < ARRAY_LENGTH(bad); i++) {
        assert_false(suppressions_parse(&suppressions, bad[i], strlen(bad[i]), &error));
        assert_non_null(strstr(error.message, "line 2: "));
    }
    assert_false(suppressions_parse(&suppressions, "leak:a\0b", 8, &error));
    suppressions_free(&suppressions);
}

RUN_TESTS(cmocka_unit_test(patterns_match_as_in_leak_sanitizer),
          cmocka_unit_test(files_read_as_people_save_them), cmocka_unit_test(a_bad_line_is_named))
