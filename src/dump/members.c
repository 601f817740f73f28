#include "dump/members.h"

#include <errno.h>

void members_reject(struct members *members, const char *key, const char *format, ...)
{
    va_list arguments;

    if (members->failed)
        return;
    va_start(arguments, format);
    AUTO_FREE char *fault = string_vformat(format, arguments);
    va_end(arguments);
    members->failed = true;
    error_set(&members->error, ".%s %s", key, fault);
}

void members_require(struct members *members, const struct json_value *object, const char *key)
{
    if (!json_member(object, key))
        members_reject(members, key, "is missing");
}

const struct json_value *member_of_type(struct members *members, const struct json_value *object,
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
    members_reject(members, key, "is not %s", names[type]);
    return NULL;
}

uint64_t member_bounded(struct members *members, const struct json_value *object, const char *key,
                        uint64_t limit)
{
    const struct json_value *member = member_of_type(members, object, key, JSON_COUNT);

    if (member && member->count > limit)
        members_reject(members, key, "is out of range");
    return member && member->count <= limit ? member->count : 0;
}

uint64_t member_count(struct members *members, const struct json_value *object, const char *key)
{
    return member_bounded(members, object, key, UINT64_MAX);
}

uint64_t member_hex(struct members *members, const struct json_value *object, const char *key)
{
    const char *text = member_text(members, object, key);
    char *end;

    if (!text)
        return 0;
    errno = 0;
    uint64_t value = strtoull(text, &end, 16);
    if (strncmp(text, "0x", 2) != 0 || *end || errno)
        members_reject(members, key, "is not an address such as \"0x1f\"");
    return value;
}

bool member_bool(struct members *members, const struct json_value *object, const char *key)
{
    const struct json_value *member = member_of_type(members, object, key, JSON_BOOL);

    return member && member->count;
}

/* NULL unless the value is a string, or refers to one. */
static const char *text_of(const struct members *members, const struct json_value *value)
{
    const struct references *references = members->references;

    if (references && value->type == JSON_COUNT && value->count < references->texts.count)
        return references->texts.items[value->count];
    return value->type == JSON_STRING ? value->text : NULL;
}

const char *member_text(struct members *members, const struct json_value *object, const char *key)
{
    const struct json_value *member = json_member(object, key);
    const char *text = member ? text_of(members, member) : NULL;

    if (member && !text)
        members_reject(members, key, "is not a string");
    return text;
}

size_t member_choice(struct members *members, const struct json_value *object, const char *key,
                     const char *const *names, size_t count)
{
    const char *text = member_text(members, object, key);

    for (size_t i = 0; text && i < count; i++) {
        if (strcmp(text, names[i]) == 0)
            return i;
    }
    if (text)
        members_reject(members, key, "has the unknown value \"%.40s\"", text);
    members_require(members, object, key);
    return 0;
}

string_list member_strings(struct members *members, const struct json_value *object,
                           const char *key)
{
    const struct json_value *array = member_of_type(members, object, key, JSON_ARRAY);
    string_list list = {0};

    JSON_FOR_EACH(item, array) {
        if (text_of(members, item))
            vector_push(&list, string_copy(text_of(members, item)));
        else
            members_reject(members, key, "holds something other than strings");
    }
    return list;
}

static const uint32_t *referred_indexes(struct members *members, const struct json_value *object,
                                        const char *key, uint32_t *count)
{
    const struct json_value *id = member_of_type(members, object, key, JSON_COUNT);
    const struct interned *list = id && id->count < members->references->lists.count
                                      ? members->references->lists.items[id->count]
                                      : NULL;

    if (id && !list)
        members_reject(members, key, "names one that has not been sent");
    *count = list ? list->size / sizeof(uint32_t) : 0;
    return list ? (const void *)list->bytes : NULL;
}

const uint32_t *member_indexes(struct members *members, const struct json_value *object,
                               const char *key, struct arena *arena, uint32_t *count)
{
    if (members->references)
        return referred_indexes(members, object, key, count);

    const struct json_value *array = member_of_type(members, object, key, JSON_ARRAY);
    uint32_t *indexes = array ? arena_allocate(arena, array->inside * sizeof(*indexes)) : NULL;

    *count = 0;
    JSON_FOR_EACH(item, array) {
        if (item->type == JSON_COUNT && item->count <= UINT32_MAX)
            indexes[(*count)++] = (uint32_t)item->count;
        else
            members_reject(members, key, "holds something that is not an index");
    }
    return indexes;
}

void members_check_taken(struct members *members, const struct json_value *object, const char *key)
{
    const struct json_value *array = member_of_type(members, object, key, JSON_ARRAY);

    if (array && array->inside)
        members_reject(members, key, "holds something other than objects");
}
