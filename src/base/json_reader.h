/*
 * Reads JSON as a stream. Each object is offered to the caller as soon as it is whole, and one that
 * is taken leaves memory, so a document with millions of rows needs room for one.
 */
#pragma once

#include "base/error.h"
#include "base/interner.h"

enum {
    JSON_MAX_DEPTH = 64,
    JSON_MAX_TOKEN_BYTES = 16 << 20,
    JSON_MAX_TEXT_BYTES = 1 << 30, /* of all distinct strings */
    JSON_MAX_VALUES = 1 << 23,     /* that have not been taken */
};

enum json_type {
    JSON_NULL,
    JSON_BOOL,
    JSON_COUNT,  /* a whole number from 0 up, which fits 64 bits */
    JSON_NUMBER, /* any other */
    JSON_STRING,
    JSON_ARRAY,
    JSON_OBJECT,
};

/* The values inside an array or an object follow it in memory. */
struct json_value {
    enum json_type type;
    uint32_t inside; /* how many, at any depth */
    const char *key; /* NULL outside an object */
    union {
        uint64_t count; /* also a bool */
        const char *text;
    };
};

/* Does nothing for NULL. */
#define JSON_FOR_EACH(item, parent)                                                                \
    for (const struct json_value *(item) = (parent) ? (parent) + 1 : NULL;                         \
         (item) && (item) <= (parent) + (parent)->inside; (item) += (item)->inside + 1)

/*
 * `path` has the key of each container around the object, from the document's members inward, with
 * NULL for an array's elements. Returns whether it has taken the object.
 */
typedef bool json_taker(void *context, const struct json_value *object, const char *const *path,
                        size_t depth);

struct json_reader;

/* Keys and strings go to `strings`. A NUL inside one becomes a space. */
struct json_reader *json_reader_create(struct interner *strings, json_taker *take, void *context);
void json_reader_destroy(struct json_reader *reader);

/* Larger pieces are faster. */
bool json_reader_feed(struct json_reader *reader, const void *bytes, size_t size,
                      struct error *error);
bool json_reader_finish(struct json_reader *reader, struct error *error);
/* What was not taken, also after a failure. NULL if there is nothing. */
const struct json_value *json_reader_document(struct json_reader *reader);

/* NULL if the member is missing or null, or if `object` is no object. */
const struct json_value *json_member(const struct json_value *object, const char *key);
