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

struct fields {
    const struct references *references; /* may be NULL */
    bool failed;
    struct error error; /* starts with the member, as in ".pid is missing" */
};

void fields_reject(struct fields *fields, const char *key, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void fields_require(struct fields *fields, const struct json_value *object, const char *key);

/* For an array whose objects have been taken: whatever is left in it is something else. */
void fields_check_taken(struct fields *fields, const struct json_value *object, const char *key);

const struct json_value *field_of_type(struct fields *fields, const struct json_value *object,
                                       const char *key, enum json_type type);
uint64_t field_count(struct fields *fields, const struct json_value *object, const char *key);
uint64_t field_bounded(struct fields *fields, const struct json_value *object, const char *key,
                       uint64_t limit);
uint64_t field_hex(struct fields *fields, const struct json_value *object, const char *key);
bool field_bool(struct fields *fields, const struct json_value *object, const char *key);
const char *field_text(struct fields *fields, const struct json_value *object, const char *key);
/* The index of the member's text among `names`. It must be there. */
size_t field_choice(struct fields *fields, const struct json_value *object, const char *key,
                    const char *const *names, size_t count);
string_list field_strings(struct fields *fields, const struct json_value *object, const char *key);
/* An array of numbers that fit 32 bits, copied to the arena. NULL if it is missing. */
const uint32_t *field_indexes(struct fields *fields, const struct json_value *object,
                              const char *key, struct arena *arena, uint32_t *count);
