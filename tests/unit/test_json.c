#include "base/json_reader.h"
#include "base/json_writer.h"
#include "unit.h"

static bool take_nothing(void *context __attribute__((unused)),
                         const struct json_value *object __attribute__((unused)),
                         const char *const *path __attribute__((unused)),
                         size_t depth __attribute__((unused)))
{
    return false;
}

static void put_value(struct json_writer *json, const struct json_value *value)
{
    if (value->type >= JSON_ARRAY) {
        json_open(json, value->key, value->type == JSON_ARRAY ? '[' : '{');
        JSON_FOR_EACH(item, value)
            put_value(json, item);
        json_close(json, value->type == JSON_ARRAY ? ']' : '}');
    } else if (value->type == JSON_COUNT) {
        json_put_number(json, value->key, value->count);
    } else if (value->type == JSON_BOOL) {
        json_put_bool(json, value->key, value->count);
    } else {
        json_put_string(json, value->key,
                        value->type == JSON_STRING   ? value->text
                        : value->type == JSON_NUMBER ? "other"
                                                     : NULL);
    }
}

/* The document as the writer spells it, or the error. */
static char *respell(const char *text, size_t piece)
{
    struct interner strings = {0};
    struct json_reader *reader = json_reader_create(&strings, take_nothing, NULL);
    struct text_buffer buffer;
    AUTO_FREE struct json_writer *json = json_writer_create(text_buffer_open(&buffer));
    struct error error;
    bool good = true;

    for (; good && *text; text += strnlen(text, piece))
        good = json_reader_feed(reader, text, strnlen(text, piece), &error);
    if (good && json_reader_finish(reader, &error)) {
        put_value(json, json_reader_document(reader));
        json_finish(json);
    } else {
        fprintf(buffer.out, "%s\n", error.message);
    }
    json_reader_destroy(reader);
    interner_free(&strings);
    return text_buffer_close(&buffer);
}

TEST(pieces_of_any_size_read_the_same)
{
    static const char *const cases[][2] = {
        {" { \"a\" :\r\n[ 1 ,\t{ } , [ ] , true,false , null ] , \"\":\"\"} ",
         "{\"a\":[1,{},[],true,false,null],\"\":\"\"}"},
        {"[0,5.0,3e+2,1E2,-0,-1,0.5,18446744073709551615,18446744073709551616,1e9999]",
         "[0,5,300,100,0,\"other\",\"other\",18446744073709551615,\"other\",\"other\"]"},
        {"\"\\\"\\\\\\/\\n\\u0041\\u00e9\\u20AC\\ud83d\\ude00é\"", "\"\\\"\\\\/\\u000aAé€😀é\""},
        {"[\"\\u0000\\ud83dx\\ude00\", \"\\ud83d\"]", "[\" \uFFFDx\uFFFD\",\"\uFFFD\"]"},
        {"12", "12"},
        {" \n", "it is empty"},
        {"[1,2", "it is cut short"},
        {"{\"a\":tru", "it is cut short"},
        {"\"a", "it is cut short"},
        {"{}\n\n1", "line 3 is not valid JSON, since the document has ended"},
        {"[\"\\n\",\n]", "line 2 is not valid JSON"},
    };

    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        AUTO_FREE char *expected = string_format("%s\n", cases[i][1]);

        for (size_t piece = 1; piece <= strlen(cases[i][0]); piece++) {
            AUTO_FREE char *found = respell(cases[i][0], piece);

            assert_string_equal(found, expected);
        }
    }
}

TEST(bad_syntax_is_refused)
{
    static const char *const cases[] = {
        "[1,]",     "[,1]",       "[1 2]",       "[1}",           "{]",         "{\"a\"}",
        "{\"a\":}", "{\"a\":1,}", "{1:2}",       "{\"a\" 1}",     "[\"a\":1]",  "]",
        ":",        "[nul]",      "[-]",         "[1e]",          "[1.2.3]",    "[0x10]",
        "[-inf]",   "[\"\\x\"]",  "[\"\\u12\"]", "[\"\\u+123\"]", "[\"a\tb\"]", "['a']",
    };

    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        for (size_t piece = 1; piece <= strlen(cases[i]); piece++) {
            AUTO_FREE char *found = respell(cases[i], piece);

            assert_string_equal(found, "line 1 is not valid JSON\n");
        }
    }
}

RUN_TESTS(cmocka_unit_test(pieces_of_any_size_read_the_same),
          cmocka_unit_test(bad_syntax_is_refused))
