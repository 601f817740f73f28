/* The lines of a perf map: which one counts for an address, and how its name is split. */
#include "stack/code_labels.h"
#include "stack/perf_name.h"
#include "unit.h"

enum {
    ADDRESSES = 1 << 22,
    LABELS = 400,
};

struct line {
    struct span code;
    const char *text;
};

static const char *naive_find(const struct line *lines, size_t first, size_t count,
                              uint64_t address)
{
    for (size_t i = count; i-- > first;) {
        if (span_holds(lines[i].code, address))
            return *lines[i].text ? lines[i].text : NULL;
    }
    return NULL;
}

static void assert_agrees(const struct code_labels *labels, const struct line *lines, size_t count,
                          uint64_t *seed)
{
    for (int i = 0; i < 5000; i++) {
        struct span near = lines[random_below(seed, count)].code;
        uint64_t address = (i % 2 ? near.start : near.end) + random_below(seed, 3) - 1;
        size_t first = i % 3 ? 0 : random_below(seed, count);
        const char *expected = naive_find(lines, first, count, address);

        assert_string_equal(code_labels_find(labels, address, first).text ?: "none",
                            expected ?: "none");
    }
}

TEST(the_newest_label_counts_and_a_fork_keeps_its_own)
{
    static const char *const texts[] = {"", "a", "b", "c", "d", "e"};
    struct line lines[LABELS];
    struct code_labels labels = {0};
    struct code_labels forked = {0};
    uint64_t seed = 1;

    for (size_t i = 0; i < LABELS; i++) {
        uint64_t start = random_below(&seed, ADDRESSES);
        uint64_t size = 1 + random_below(&seed, UINT64_C(1) << random_below(&seed, 22));

        if (i == LABELS / 2)
            forked = code_labels_share(&labels);
        lines[i] =
            (struct line){{start, start + size}, texts[random_below(&seed, ARRAY_LENGTH(texts))]};
        assert_true(code_labels_add(&labels, lines[i].code, lines[i].text));
    }
    assert_agrees(&labels, lines, LABELS, &seed);
    code_labels_free(&labels);
    assert_agrees(&forked, lines, LABELS / 2, &seed);
    code_labels_free(&forked);
}

TEST(any_name_keeps_a_function)
{
    static const char *const pieces[] = {
        "JS:", "*", "o", " ", " /", ":", "7", "::", " [", "] ", "(", ")", "x", "%", " file:///"};
    uint64_t seed = 1;

    for (int round = 0; round < 50000; round++) {
        char text[128] = "";

        for (uint64_t i = 1 + random_below(&seed, 9); i > 0; i--)
            snprintf(text + strlen(text), sizeof(text) - strlen(text), "%s",
                     pieces[random_below(&seed, ARRAY_LENGTH(pieces))]);

        AUTO_FREE char *exact = string_copy(text);
        struct frame_name name = perf_name_split(exact);

        assert_true(*name.function);
        assert_true(name.file ? *name.file : !name.line);
    }
}

RUN_TESTS(cmocka_unit_test(the_newest_label_counts_and_a_fork_keeps_its_own),
          cmocka_unit_test(any_name_keeps_a_function))
