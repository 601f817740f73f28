#include "base/json_writer.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "base/text.h"

struct json_writer *json_writer_create(FILE *out)
{
    struct json_writer *json = memory_zeroed(1, sizeof(*json));

    json->out = out;
    return json;
}

static void flush(struct json_writer *json)
{
    fwrite(json->buffer, 1, json->used, json->out);
    json->used = 0;
}

/* For pieces far smaller than the buffer. */
static inline void put(struct json_writer *json, const char *bytes, size_t size)
{
    if (json->used + size > sizeof(json->buffer))
        flush(json);
    memcpy(json->buffer + json->used, bytes, size);
    json->used += size;
}

static void begin_value(struct json_writer *json, const char *key)
{
    if (json->after_value)
        put(json, ",", 1);
    if (json->break_line)
        put(json, "\n", 1);
    if (key) {
        put(json, "\"", 1);
        put(json, key, strlen(key));
        put(json, "\":", 2);
    }
    json->after_value = true;
    json->break_line = false;
}

static void put_literal(struct json_writer *json, const char *key, const char *literal)
{
    begin_value(json, key);
    put(json, literal, strlen(literal));
}

void json_open(struct json_writer *json, const char *key, char bracket)
{
    begin_value(json, key);
    put(json, &bracket, 1);
    json->after_value = false;
}

void json_close(struct json_writer *json, char bracket)
{
    put(json, &bracket, 1);
    json->after_value = true;
}

void json_put_null(struct json_writer *json, const char *key)
{
    put_literal(json, key, "null");
}

void json_put_bool(struct json_writer *json, const char *key, bool value)
{
    put_literal(json, key, value ? "true" : "false");
}

void json_put_number(struct json_writer *json, const char *key, uint64_t value)
{
    char digits[20];
    size_t start = sizeof(digits);

    do {
        digits[--start] = (char)('0' + value % 10);
        value /= 10;
    } while (value);
    begin_value(json, key);
    put(json, digits + start, sizeof(digits) - start);
}

void json_put_signed(struct json_writer *json, const char *key, int64_t value)
{
    char text[24];

    snprintf(text, sizeof(text), "%" PRId64, value);
    put_literal(json, key, text);
}

void json_put_nonzero(struct json_writer *json, const char *key, uint64_t value)
{
    if (value)
        json_put_number(json, key, value);
    else
        json_put_null(json, key);
}

void json_put_ratio(struct json_writer *json, const char *key, uint64_t part, uint64_t whole)
{
    char text[32];
    uint64_t thousandths = (uint64_t)((double)(part % whole) * 1000 / (double)whole);

    /* Not %f, whose point depends on the locale. */
    snprintf(text, sizeof(text), "%" PRIu64 ".%03u", part / whole, (unsigned)MIN(thousandths, 999));
    put_literal(json, key, text);
}

void json_put_hex(struct json_writer *json, const char *key, uint64_t value)
{
    char text[24];

    snprintf(text, sizeof(text), "\"0x%" PRIx64 "\"", value);
    put_literal(json, key, text);
}

static void put_quoted(struct json_writer *json, const char *key, const char *text)
{
    put_literal(json, key, "\"");
    while (*text) {
        uint32_t character;
        size_t length = text_decode(text, &character);
        char escape[12];

        if (!length || text_is_control(character) || (json->in_html && character == '<')) {
            snprintf(escape, sizeof(escape), "\\u%04x", length ? character : 0xfffd);
            put(json, escape, 6);
        } else {
            if (character == '"' || character == '\\')
                put(json, "\\", 1);
            put(json, text, length);
        }
        text += length ? length : 1;
    }
    put(json, "\"", 1);
}

void json_put_string(struct json_writer *json, const char *key, const char *text)
{
    if (!text)
        json_put_null(json, key);
    else if (json->references)
        json_put_number(json, key, json->references->for_text(json->references->context, text));
    else
        put_quoted(json, key, text);
}

void json_put_name(struct json_writer *json, const char *name)
{
    put_quoted(json, NULL, name);
    put(json, ":", 1);
    json->after_value = false;
}

/* Most of a dump is these, so their digits go straight into the buffer. */
static void put_index(struct json_writer *json, uint32_t index, bool has_comma)
{
    size_t length = 1 + (index >= 10) + (index >= 100) + (index >= 1000) + (index >= 10000);

    for (uint32_t rest = index / 100000; rest; rest /= 10)
        length++;
    if (json->used + 1 + length > sizeof(json->buffer))
        flush(json);

    char *start = json->buffer + json->used;
    json->used += has_comma + length;
    *start = ',';
    for (start += has_comma; length; index /= 10)
        start[--length] = (char)('0' + index % 10);
}

void json_put_indexes(struct json_writer *json, const char *key, const uint32_t *indexes,
                      size_t count)
{
    if (json->references) {
        json_put_number(json, key,
                        json->references->for_indexes(json->references->context, indexes, count));
        return;
    }
    json_open(json, key, '[');
    for (size_t i = 0; i < count; i++)
        put_index(json, indexes[i], i > 0);
    json_close(json, ']');
}

void json_put_strings(struct json_writer *json, const char *key, const string_list *list)
{
    json_open(json, key, '[');
    VECTOR_FOR_EACH(text, list)
        json_put_string(json, NULL, *text);
    json_close(json, ']');
}

void json_break_line(struct json_writer *json)
{
    json->break_line = !json->references;
}

void json_finish(struct json_writer *json)
{
    put(json, "\n", 1);
    flush(json);
    json->after_value = false;
}
