/*
 * Writes JSON as a stream. A large profile holds tens of millions of numbers, too many to build as
 * a tree first. The writer places the commas; the caller balances the brackets.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "base/vector.h"

/* With these, each string and each list of indexes is written as a number, and all on one line. */
struct json_references {
    uint32_t (*for_text)(void *context, const char *text);
    uint32_t (*for_indexes)(void *context, const uint32_t *indexes, size_t count);
    void *context;
};

struct json_writer {
    FILE *out;
    const struct json_references *references;
    bool in_html; /* escapes <, so that no string can end a script element */
    bool after_value;
    bool break_line;
    size_t used;
    char buffer[1 << 16];
};

/* The caller frees it. */
struct json_writer *json_writer_create(FILE *out);

/* `key` is not escaped. It is NULL inside an array, for the document itself, and after a name. */
void json_open(struct json_writer *json, const char *key, char bracket);
void json_close(struct json_writer *json, char bracket);
void json_put_null(struct json_writer *json, const char *key);
void json_put_bool(struct json_writer *json, const char *key, bool value);
void json_put_number(struct json_writer *json, const char *key, uint64_t value);
void json_put_signed(struct json_writer *json, const char *key, int64_t value);
/* Writes null in place of 0. */
void json_put_nonzero(struct json_writer *json, const char *key, uint64_t value);
void json_put_ratio(struct json_writer *json, const char *key, uint64_t part, uint64_t whole);
void json_put_hex(struct json_writer *json, const char *key, uint64_t value);
/* NULL is null. A byte that is not UTF-8 becomes U+FFFD. */
void json_put_string(struct json_writer *json, const char *key, const char *text);
void json_put_strings(struct json_writer *json, const char *key, const string_list *list);

void json_put_indexes(struct json_writer *json, const char *key, const uint32_t *indexes,
                      size_t count);

/* The key of the next value, where that may be any text. */
void json_put_name(struct json_writer *json, const char *name);

/* Starts the next value on a new line. */
void json_break_line(struct json_writer *json);
/* Ends the line and hands everything to `out`. */
void json_finish(struct json_writer *json);
