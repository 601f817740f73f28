/*
 * Typed access to the members of a JSON object. The first one that is wrong is described, and reads
 * go on with harmless values, so a caller checks once at the end. A missing or null member reads
 * as 0, false or NULL.
 */
#pragma once

#include "base/json_reader.h"

/* In a stream, a number stands for a string or a list of indexes that was sent before. */
struct references {
    VECTOR(const char *) texts;
    VECTOR(const struct interned *) lists;
};

struct members {
    const struct references *references; /* may be NULL */
    bool failed;
    struct error error; /* starts with the member, as in ".pid is missing" */
};

void members_reject(struct members *members, const char *key, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void members_require(struct members *members, const struct json_value *object, const char *key);

/* Checks an array whose objects have been taken already. Anything that is left in it is a fault. */
void members_check_taken(struct members *members, const struct json_value *object, const char *key);

const struct json_value *member_of_type(struct members *members, const struct json_value *object,
                                        const char *key, enum json_type type);
uint64_t member_count(struct members *members, const struct json_value *object, const char *key);
uint64_t member_bounded(struct members *members, const struct json_value *object, const char *key,
                        uint64_t limit);
uint64_t member_hex(struct members *members, const struct json_value *object, const char *key);
bool member_bool(struct members *members, const struct json_value *object, const char *key);
const char *member_text(struct members *members, const struct json_value *object, const char *key);
/* The index of the member's text among `names`. It must be there. */
size_t member_choice(struct members *members, const struct json_value *object, const char *key,
                     const char *const *names, size_t count);
string_list member_strings(struct members *members, const struct json_value *object,
                           const char *key);
/* An array of numbers that fit 32 bits, copied to the arena. NULL if it is missing. */
const uint32_t *member_indexes(struct members *members, const struct json_value *object,
                               const char *key, struct arena *arena, uint32_t *count);
