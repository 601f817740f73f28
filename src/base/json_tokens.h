/*
 * Splits JSON text into tokens. memtrace has its own reader because most of a dump is short numbers
 * and keys, on which a general parser is slower. docs/performance.md has the figures.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Punctuation stands for itself. */
enum json_token_kind {
    TOKEN_UNFINISHED, /* the text ends in it, or before it */
    TOKEN_INVALID,
    TOKEN_STRING,
    TOKEN_COUNT,
    TOKEN_NUMBER,
    TOKEN_BOOL,
    TOKEN_NULL,
};

struct json_token {
    char *start;
    size_t size;    /* of a string, which starts after its quote */
    uint64_t count; /* also a bool */
};

/*
 * Returns the kind of the token at `*at`, and moves past it if it is whole. There must be a NUL at
 * `end`. A string's escapes are undone in place; \u0000 becomes a space.
 */
int json_token_next(char **at, const char *end, struct json_token *token);
