#include "base/json_reader.h"

#include "base/json_tokens.h"
#include "base/units.h"

enum {
    RECENT_TEXTS = 512
};

enum expectation {
    EXPECT_VALUE,
    EXPECT_FIRST_VALUE, /* or the array's end */
    EXPECT_KEY,
    EXPECT_FIRST_KEY,
    EXPECT_COLON,
    EXPECT_COMMA, /* or an end */
    EXPECT_NOTHING,
};

struct recent_text {
    const char *text;
    size_t size;
};

struct json_reader {
    struct interner *strings;
    json_taker *take;
    void *context;
    VECTOR(char) pending; /* a token that is not whole yet */
    uint64_t line;
    enum expectation expected;
    bool in_object;
    const char *key;
    VECTOR(struct json_value) values;
    size_t depth;
    uint32_t open[JSON_MAX_DEPTH];
    const char *path[JSON_MAX_DEPTH];
    const char *excess;                      /* the limit that was reached */
    struct recent_text recent[RECENT_TEXTS]; /* the same few keys come again and again */
};

static bool exceed(struct json_reader *reader, const char *excess)
{
    reader->excess = excess;
    return false;
}

static inline bool add(struct json_reader *reader, enum json_type type, uint64_t content)
{
    if (reader->values.count >= JSON_MAX_VALUES)
        return exceed(reader, "it has over 8 million values in one place");
    vector_reserve(&reader->values, reader->values.count + 1);

    struct json_value *value = &reader->values.items[reader->values.count++];
    value->type = type;
    value->inside = 0;
    value->key = reader->key;
    value->count = content;
    reader->key = NULL;
    reader->expected = reader->depth ? EXPECT_COMMA : EXPECT_NOTHING;
    return true;
}

static inline const char *keep(struct json_reader *reader, const struct json_token *token)
{
    const unsigned char *bytes = (const unsigned char *)token->start;
    size_t size = token->size;
    size_t hash = size ? size * 61 + bytes[0] * 7U + bytes[size / 2] * 29U + bytes[size - 1] : 0;
    struct recent_text *recent = &reader->recent[hash % RECENT_TEXTS];

    if (recent->text && recent->size == size && memcmp(recent->text, bytes, size) == 0)
        return recent->text;
    if (reader->strings->arena.reserved > JSON_MAX_TEXT_BYTES) {
        exceed(reader, "it has over 1 GiB of distinct text");
        return NULL;
    }
    token->start[size] = '\0';
    *recent = (struct recent_text){interner_string(reader->strings, token->start), size};
    return recent->text;
}

static bool enter(struct json_reader *reader, enum json_type type)
{
    if (reader->depth == JSON_MAX_DEPTH)
        return exceed(reader, "it is nested more than 64 levels deep");
    reader->path[reader->depth] = reader->key;
    if (!add(reader, type, 0))
        return false;
    reader->open[reader->depth++] = (uint32_t)reader->values.count - 1;
    reader->expected = type == JSON_OBJECT ? EXPECT_FIRST_KEY : EXPECT_FIRST_VALUE;
    reader->in_object = type == JSON_OBJECT;
    return true;
}

static struct json_value *innermost(struct json_reader *reader)
{
    return &reader->values.items[reader->open[reader->depth - 1]];
}

static const struct json_value *close_innermost(struct json_reader *reader)
{
    struct json_value *value = innermost(reader);

    value->inside = (uint32_t)reader->values.count - reader->open[--reader->depth] - 1;
    return value;
}

static bool leave(struct json_reader *reader, int bracket)
{
    if (bracket != (reader->in_object ? '}' : ']'))
        return false;

    const struct json_value *value = close_innermost(reader);
    if (value->type == JSON_OBJECT && reader->depth &&
        reader->take(reader->context, value, reader->path + 1, reader->depth))
        reader->values.count -= value->inside + 1;
    reader->in_object = reader->depth && innermost(reader)->type == JSON_OBJECT;
    reader->expected = reader->depth ? EXPECT_COMMA : EXPECT_NOTHING;
    return true;
}

static inline bool accept_value(struct json_reader *reader, int kind,
                                const struct json_token *token)
{
    const char *text;

    if (kind == TOKEN_COUNT)
        return add(reader, JSON_COUNT, token->count);
    switch (kind) {
    case TOKEN_STRING:
        text = keep(reader, token);
        return text && add(reader, JSON_STRING, (uintptr_t)text);
    case TOKEN_NUMBER:
    case TOKEN_NULL:
        return add(reader, kind == TOKEN_NULL ? JSON_NULL : JSON_NUMBER, 0);
    case TOKEN_BOOL:
        return add(reader, JSON_BOOL, token->count);
    case '{':
    case '[':
        return enter(reader, kind == '{' ? JSON_OBJECT : JSON_ARRAY);
    default:
        return reader->expected == EXPECT_FIRST_VALUE && leave(reader, kind);
    }
}

/* Half of all tokens are these, so they are also tried right after each other one. */
static inline bool accept_separator(struct json_reader *reader, int kind)
{
    if (kind == ',' && reader->expected == EXPECT_COMMA)
        reader->expected = reader->in_object ? EXPECT_KEY : EXPECT_VALUE;
    else if (kind == ':' && reader->expected == EXPECT_COLON)
        reader->expected = EXPECT_VALUE;
    else
        return false;
    return true;
}

static inline bool accept(struct json_reader *reader, int kind, const struct json_token *token)
{
    enum expectation expected = reader->expected;

    if (expected <= EXPECT_FIRST_VALUE)
        return accept_value(reader, kind, token);
    if (expected <= EXPECT_FIRST_KEY && kind == TOKEN_STRING) {
        reader->expected = EXPECT_COLON;
        reader->key = keep(reader, token);
        return reader->key != NULL;
    }
    return accept_separator(reader, kind) ||
           ((expected == EXPECT_COMMA || expected == EXPECT_FIRST_KEY) && leave(reader, kind));
}

struct json_reader *json_reader_create(struct interner *strings, json_taker *take, void *context)
{
    struct json_reader *reader = memory_zeroed(1, sizeof(*reader));

    *reader = (struct json_reader){.strings = strings, .take = take, .context = context, .line = 1};
    return reader;
}

void json_reader_destroy(struct json_reader *reader)
{
    if (!reader)
        return;
    vector_free(&reader->values);
    vector_free(&reader->pending);
    free(reader);
}

/* No unfinished token has a newline in it, so only the new bytes can. */
static void count_lines(struct json_reader *reader, const char *bytes, size_t size)
{
    for (const char *at = bytes; (at = memchr(at, '\n', size - (size_t)(at - bytes))); at++)
        reader->line++;
}

bool json_reader_feed(struct json_reader *reader, const void *bytes, size_t size,
                      struct error *error)
{
    size_t carried = reader->pending.count;
    struct json_token token = {0};
    int kind;

    vector_append(&reader->pending, bytes, size);
    vector_push(&reader->pending, '\0');

    char *at = reader->pending.items;
    const char *end = vector_last(&reader->pending);
    while ((kind = json_token_next(&at, end, &token)) > TOKEN_INVALID &&
           accept(reader, kind, &token))
        at += accept_separator(reader, *at);

    size_t used = (size_t)(at - reader->pending.items);
    count_lines(reader, bytes, used > carried ? used - carried : 0);
    reader->pending.count = (size_t)(end - at);
    memmove(reader->pending.items, at, reader->pending.count);
    if (reader->pending.count > JSON_MAX_TOKEN_BYTES)
        reader->excess = "it has a string of over 16 MiB";
    if (reader->excess)
        return error_set(error, "%s", reader->excess);
    return kind == TOKEN_UNFINISHED ||
           error_set(error, "line %s is not valid JSON%s", format_count(reader->line).text,
                     reader->expected == EXPECT_NOTHING ? ", since the document has ended" : "");
}

bool json_reader_finish(struct json_reader *reader, struct error *error)
{
    /* A number is whole only once something follows it. */
    if (!reader->depth && !json_reader_feed(reader, " ", 1, error))
        return false;
    return (reader->expected == EXPECT_NOTHING && !reader->pending.count) ||
           error_set(error, reader->values.count || reader->pending.count ? "it is cut short"
                                                                          : "it is empty");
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
        if (member->key[0] == key[0] && (!key[0] || member->key[1] == key[1]) &&
            strcmp(member->key, key) == 0)
            return member->type == JSON_NULL ? NULL : member;
    }
    return NULL;
}
