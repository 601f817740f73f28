#include "dump/fields.h"

#include <errno.h>

void fields_reject(struct fields *fields, const char *key, const char *format, ...)
{
    va_list arguments;

    if (fields->failed)
        return;
    va_start(arguments, format);
    AUTO_FREE char *fault = string_vformat(format, arguments);
    va_end(arguments);
    fields->failed = true;
    error_set(&fields->error, ".%s %s", key, fault);
}

void fields_require(struct fields *fields, const struct json_value *object, const char *key)
{
    if (!json_member(object, key))
        fields_reject(fields, key, "is missing");
}

const struct json_value *field_of_type(struct fields *fields, const struct json_value *object,
                                       const char *key, enum json_type type)
{
    static const char *const names[] = {
        [JSON_BOOL] = "true or false", [JSON_COUNT] = "a whole number from 0 up",
        [JSON_STRING] = "a string",    [JSON_ARRAY] = "an array",
        [JSON_OBJECT] = "an object",
    };
    const struct json_value *member = json_member(object, key);

    if (!member || member->type == type)
        return member;
    fields_reject(fields, key, "is not %s", names[type]);
    return NULL;
}

uint64_t field_bounded(struct fields *fields, const struct json_value *object, const char *key,
                       uint64_t limit)
{
    const struct json_value *member = field_of_type(fields, object, key, JSON_COUNT);

    if (member && member->count > limit)
        fields_reject(fields, key, "is out of range");
    return member && member->count <= limit ? member->count : 0;
}

uint64_t field_count(struct fields *fields, const struct json_value *object, const char *key)
{
    return field_bounded(fields, object, key, UINT64_MAX);
}

uint64_t field_hex(struct fields *fields, const struct json_value *object, const char *key)
{
    const char *text = field_text(fields, object, key);
    char *end;

    if (!text)
        return 0;
    errno = 0;
    uint64_t value = strtoull(text, &end, 16);
    if (strncmp(text, "0x", 2) != 0 || *end || errno)
        fields_reject(fields, key, "is not an address such as \"0x1f\"");
    return value;
}

bool field_bool(struct fields *fields, const struct json_value *object, const char *key)
{
    const struct json_value *member = field_of_type(fields, object, key, JSON_BOOL);

    return member && member->count;
}

/* NULL unless the value is a string, or refers to one. */
static const char *text_of(const struct fields *fields, const struct json_value *value)
{
    const struct references *references = fields->references;

    if (references && value->type == JSON_COUNT && value->count < references->texts.count)
        return references->texts.items[value->count];
    return value->type == JSON_STRING ? value->text : NULL;
}

const char *field_text(struct fields *fields, const struct json_value *object, const char *key)
{
    const struct json_value *member = json_member(object, key);
    const char *text = member ? text_of(fields, member) : NULL;

    if (member && !text)
        fields_reject(fields, key, "is not a string");
    return text;
}

size_t field_choice(struct fields *fields, const struct json_value *object, const char *key,
                    const char *const *names, size_t count)
{
    const char *text = field_text(fields, object, key);

    for (size_t i = 0; text && i < count; i++) {
        if (strcmp(text, names[i]) == 0)
            return i;
    }
    if (text)
        fields_reject(fields, key, "has the unknown value \"%.40s\"", text);
    fields_require(fields, object, key);
    return 0;
}

string_list field_strings(struct fields *fields, const struct json_value *object, const char *key)
{
    const struct json_value *array = field_of_type(fields, object, key, JSON_ARRAY);
    string_list list = {0};

    JSON_FOR_EACH(item, array) {
        if (text_of(fields, item))
            vector_push(&list, string_copy(text_of(fields, item)));
        else
            fields_reject(fields, key, "holds something other than strings");
    }
    return list;
}

static const uint32_t *referred_indexes(struct fields *fields, const struct json_value *object,
                                        const char *key, uint32_t *count)
{
    const struct json_value *id = field_of_type(fields, object, key, JSON_COUNT);
    const struct interned *list = id && id->count < fields->references->lists.count
                                      ? fields->references->lists.items[id->count]
                                      : NULL;

    if (id && !list)
        fields_reject(fields, key, "names one that has not been sent");
    *count = list ? list->size / sizeof(uint32_t) : 0;
    return list ? (const void *)list->bytes : NULL;
}

const uint32_t *field_indexes(struct fields *fields, const struct json_value *object,
                              const char *key, struct arena *arena, uint32_t *count)
{
    if (fields->references)
        return referred_indexes(fields, object, key, count);

    const struct json_value *array = field_of_type(fields, object, key, JSON_ARRAY);
    uint32_t *indexes = array ? arena_allocate(arena, array->inside * sizeof(*indexes)) : NULL;

    *count = 0;
    JSON_FOR_EACH(item, array) {
        if (item->type == JSON_COUNT && item->count <= UINT32_MAX)
            indexes[(*count)++] = (uint32_t)item->count;
        else
            fields_reject(fields, key, "holds something that is not an index");
    }
    return indexes;
}

void fields_check_taken(struct fields *fields, const struct json_value *object, const char *key)
{
    const struct json_value *array = field_of_type(fields, object, key, JSON_ARRAY);

    if (array && array->inside)
        fields_reject(fields, key, "holds something other than objects");
}
