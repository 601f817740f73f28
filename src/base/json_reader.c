#include "base/json_reader.h"

#include <yajl/yajl_parse.h>

#include "base/units.h"

struct json_reader {
    yajl_handle parser;
    struct interner *strings;
    json_taker *take;
    void *context;
    VECTOR(struct json_value) values;
    VECTOR(char) scratch;
    const char *key;
    size_t depth;
    uint32_t open[JSON_MAX_DEPTH];
    const char *path[JSON_MAX_DEPTH];
    uint64_t line;
    uint64_t tokens;
    size_t bytes_without_token;
    const char *excess; /* the limit that was reached */
};

static bool exceed(struct json_reader *reader, const char *excess)
{
    reader->excess = excess;
    return false;
}

static inline int add(struct json_reader *reader, struct json_value value)
{
    if (reader->values.count == JSON_MAX_VALUES)
        return exceed(reader, "it has over 8 million values in one place");
    value.key = reader->key;
    reader->key = NULL;
    reader->tokens++;
    vector_push(&reader->values, value);
    return true;
}

static const char *terminated(struct json_reader *reader, const void *bytes, size_t size)
{
    reader->scratch.count = 0;
    vector_append(&reader->scratch, bytes, size);
    vector_push(&reader->scratch, '\0');
    for (char *at = reader->scratch.items; (at += strlen(at)) < reader->scratch.items + size;)
        *at = ' ';
    return reader->scratch.items;
}

static const char *keep(struct json_reader *reader, const void *bytes, size_t size)
{
    if (reader->strings->arena.reserved <= JSON_MAX_TEXT_BYTES)
        return interner_string(reader->strings, terminated(reader, bytes, size));
    exceed(reader, "it has over 1 GiB of distinct text");
    return NULL;
}

static int on_null(void *reader)
{
    return add(reader, (struct json_value){.type = JSON_NULL});
}

static int on_bool(void *reader, int value)
{
    return add(reader, (struct json_value){.type = JSON_BOOL, .count = value != 0});
}

/* Tools that hold numbers as doubles write large ones as 1e+17, and some write 5 as 5.0. */
static int on_other_number(struct json_reader *reader, const char *digits, size_t size)
{
    long double number = strtold(terminated(reader, digits, size), NULL);

    if (number >= 0 && number < 0x1p64L && number == (long double)(uint64_t)number)
        return add(reader, (struct json_value){.type = JSON_COUNT, .count = (uint64_t)number});
    return add(reader, (struct json_value){.type = JSON_NUMBER});
}

static int on_number(void *reader, const char *digits, size_t size)
{
    uint64_t count = 0;

    for (size_t i = 0; i < size; i++) {
        if (digits[i] < '0' || digits[i] > '9' || i == 18)
            return on_other_number(reader, digits, size);
        count = count * 10 + (uint64_t)(digits[i] - '0');
    }
    return add(reader, (struct json_value){.type = JSON_COUNT, .count = count});
}

static int on_string(void *reader, const unsigned char *bytes, size_t size)
{
    const char *text = keep(reader, bytes, size);

    return text && add(reader, (struct json_value){.type = JSON_STRING, .text = text});
}

static int on_key(void *context, const unsigned char *bytes, size_t size)
{
    struct json_reader *reader = context;

    reader->tokens++;
    reader->key = keep(reader, bytes, size);
    return reader->key != NULL;
}

static int enter(struct json_reader *reader, enum json_type type)
{
    if (reader->depth == JSON_MAX_DEPTH)
        return exceed(reader, "it is nested more than 64 levels deep");
    if (!add(reader, (struct json_value){.type = type}))
        return false;
    reader->path[reader->depth] = vector_last(&reader->values)->key;
    reader->open[reader->depth++] = (uint32_t)reader->values.count - 1;
    return true;
}

static int on_object(void *reader)
{
    return enter(reader, JSON_OBJECT);
}

static int on_array(void *reader)
{
    return enter(reader, JSON_ARRAY);
}

static struct json_value *close_innermost(struct json_reader *reader)
{
    uint32_t index = reader->open[--reader->depth];

    reader->values.items[index].inside = (uint32_t)reader->values.count - index - 1;
    return &reader->values.items[index];
}

static int on_end(void *context)
{
    struct json_reader *reader = context;
    const struct json_value *value = close_innermost(reader);

    if (value->type == JSON_OBJECT && reader->depth &&
        reader->take(reader->context, value, reader->path + 1, reader->depth))
        reader->values.count -= value->inside + 1;
    return true;
}

struct json_reader *json_reader_create(struct interner *strings, json_taker *take, void *context)
{
    static const yajl_callbacks callbacks = {
        .yajl_null = on_null,
        .yajl_boolean = on_bool,
        .yajl_number = on_number,
        .yajl_string = on_string,
        .yajl_start_map = on_object,
        .yajl_map_key = on_key,
        .yajl_end_map = on_end,
        .yajl_start_array = on_array,
        .yajl_end_array = on_end,
    };
    struct json_reader *reader = memory_zeroed(1, sizeof(*reader));

    *reader = (struct json_reader){.strings = strings, .take = take, .context = context, .line = 1};
    reader->parser = yajl_alloc(&callbacks, NULL, reader);
    /* Names are arbitrary bytes anyway, and are made safe where they are shown. */
    yajl_config(reader->parser, yajl_dont_validate_strings, 1);
    return reader;
}

void json_reader_destroy(struct json_reader *reader)
{
    if (!reader)
        return;
    yajl_free(reader->parser);
    vector_free(&reader->values);
    vector_free(&reader->scratch);
    free(reader);
}

static void count_lines(struct json_reader *reader, const char *bytes, size_t size)
{
    for (const char *at = bytes; (at = memchr(at, '\n', size - (size_t)(at - bytes))); at++)
        reader->line++;
}

static bool describe_syntax(struct json_reader *reader, struct error *error)
{
    char *message = (char *)yajl_get_error(reader->parser, false, NULL, 0);
    const char *cause = strstr(message, ": ") ? strstr(message, ": ") + 2 : message;

    error_set(error, "line %s is not valid JSON (%.*s)", format_count(reader->line).text,
              (int)strcspn(cause, ".\n"), cause);
    yajl_free_error(reader->parser, (unsigned char *)message);
    return false;
}

bool json_reader_feed(struct json_reader *reader, const void *bytes, size_t size,
                      struct error *error)
{
    uint64_t tokens_before = reader->tokens;
    bool parsed = yajl_parse(reader->parser, bytes, size) == yajl_status_ok;
    size_t used = yajl_get_bytes_consumed(reader->parser);

    count_lines(reader, bytes, parsed || used > size ? size : used);
    reader->bytes_without_token =
        reader->tokens == tokens_before ? reader->bytes_without_token + size : 0;
    if (reader->bytes_without_token > JSON_MAX_TOKEN_BYTES)
        reader->excess = "it has a string of over 16 MiB";
    if (reader->excess)
        return error_set(error, "%s", reader->excess);
    return parsed || describe_syntax(reader, error);
}

bool json_reader_finish(struct json_reader *reader, struct error *error)
{
    return yajl_complete_parse(reader->parser) == yajl_status_ok ||
           error_set(error, reader->tokens ? "it is cut short" : "it is empty");
}

const struct json_value *json_reader_document(struct json_reader *reader)
{
    while (reader->depth)
        close_innermost(reader);
    return reader->values.count ? reader->values.items : NULL;
}

const struct json_value *json_member(const struct json_value *object, const char *key)
{
    if (!object || object->type != JSON_OBJECT)
        return NULL;
    JSON_FOR_EACH(member, object) {
        if (member->key[0] == key[0] && strcmp(member->key, key) == 0)
            return member->type == JSON_NULL ? NULL : member;
    }
    return NULL;
}
