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

static struct suppressions parse_well(const char *text)
{
    struct suppressions suppressions = {0};
    struct error error;

    assert_true(suppressions_parse(&suppressions, text, strlen(text), &error));
    return suppressions;
}

TEST(valgrinds_entries_for_other_errors_are_passed_over)
{
    struct suppressions suppressions = parse_well(
        "{\r\n a\r\n Memcheck:Param\r\n write(buf)\r\n fun:write\r\n}\r\n"
        "{\n b\n drd:ConflictingAccess\n ...\n}\nleak:c\n"
        "{\n\td\n\tHelgrind,Memcheck:Leak\n\t# why\n\tmatch-leak-kinds: definite, possible\n"
        "\tfun:malloc\n\t...\n\tfun:make@@GLIBC_2.2\n\tsrc:a.c:12\n}");

    assert_int_equal(suppressions.patterns.count, 1);
    assert_int_equal(suppressions.rules.count, 1);

    const struct stack_rule *rule = &suppressions.rules.items[0];
    assert_int_equal(rule->verdicts, 1U << REACH_LOST | 1U << REACH_POSSIBLE);
    assert_int_equal(rule->steps.count, 4);
    assert_string_equal(rule->steps.items[2].pattern, "make");
    assert_int_equal(rule->steps.items[3].line, 12);
    suppressions_free(&suppressions);
}

TEST(a_bad_entry_is_named_with_its_fix)
{
    static const char *const cases[][2] = {
        {"{\na\nfun:malloc\n}", "line 3: an entry's name must be followed by its kind"},
        {"{\na\nMemcheck:Leak\n}", "line 4: the entry ends too soon"},
        {"{\na\nMemcheck:Leak\nmalloc\n}", "line 4: cannot understand 'malloc'"},
        {"{\na\nMemcheck:Leak\nmatch-leak-kinds: lost\n}", "line 4: 'lost' is no kind of leak"},
        {"{\na\nMemcheck:Leak\nfun:a\n{", "line 5: an entry begins inside another"},
        {"{\na\nMemcheck:Leak\nfun:a\n", "its last entry has no end"},
    };

    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        struct suppressions suppressions = {0};
        struct error error;

        assert_false(suppressions_parse(&suppressions, cases[i][0], strlen(cases[i][0]), &error));
        assert_non_null(strstr(error.message, cases[i][1]));
        suppressions_free(&suppressions);
    }
}

RUN_TESTS(cmocka_unit_test(valgrinds_entries_for_other_errors_are_passed_over),
          cmocka_unit_test(a_bad_entry_is_named_with_its_fix),
          cmocka_unit_test(patterns_match_as_in_leak_sanitizer),
          cmocka_unit_test(files_read_as_people_save_them), cmocka_unit_test(a_bad_line_is_named))
