#include "base/json_tokens.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

enum {
    EXACT_DIGITS = 19,
    REPLACEMENT = 0xfffd,
};

static bool is_digit(char byte)
{
    return byte >= '0' && byte <= '9';
}

/* Reads \uXXXX. */
static bool read_unit(const char *text, uint32_t *unit)
{
    char digits[5] = "";

    if (text[0] != '\\' || text[1] != 'u' || strnlen(text + 2, 4) < 4)
        return false;
    memcpy(digits, text + 2, 4);
    *unit = (uint32_t)strtoul(digits, NULL, 16);
    return strspn(digits, "0123456789abcdefABCDEF") == 4;
}

__attribute__((noinline)) static int unescape(struct json_token *token)
{
    static const char escapes[] = "\"\\/bfnrt";
    static const char meanings[] = "\"\\/\b\f\n\r\t";
    char *out = token->start;
    uint32_t unit;
    uint32_t low;

    for (const char *at = token->start; at < token->start + token->size;) {
        if (*at != '\\') {
            *out++ = *at++;
        } else if (strchr(escapes, at[1])) {
            *out++ = meanings[strchr(escapes, at[1]) - escapes];
            at += 2;
        } else if (read_unit(at, &unit)) {
            at += 6;
            if (unit >> 10 == 0x36 && read_unit(at, &low) && low >> 10 == 0x37) {
                unit = 0x10000 + ((unit & 0x3ff) << 10 | (low & 0x3ff));
                at += 6;
            }
            out += text_encode(unit >> 11 == 0x1b ? REPLACEMENT : unit ?: ' ', out);
        } else {
            return TOKEN_INVALID;
        }
    }
    token->size = (size_t)(out - token->start);
    return TOKEN_STRING;
}

static inline int read_string(char **at, const char *end, struct json_token *token)
{
    bool has_escapes = false;
    char *next = *at + 1;

    for (; *next != '"'; next++) {
        if (*next == '\\') {
            has_escapes = true;
            next++;
        }
        if ((unsigned char)*next < ' ')
            return next == end ? TOKEN_UNFINISHED : TOKEN_INVALID;
    }
    token->start = *at + 1;
    token->size = (size_t)(next - token->start);
    *at = next + 1;
    return has_escapes ? unescape(token) : TOKEN_STRING;
}

/* Tools that hold numbers as doubles write large ones as 1e+17, and some write 5 as 5.0. */
__attribute__((noinline)) static int read_rare_number(char **at, const char *end,
                                                      struct json_token *token)
{
    char *after = *at + strspn(*at, "0123456789+-.eE");
    char *parsed;

    if (after == end)
        return TOKEN_UNFINISHED;

    long double number = strtold(*at, &parsed);
    if (parsed != after)
        return TOKEN_INVALID;
    *at = after;
    if (!(number >= 0 && number < 0x1p64L && number == (long double)(uint64_t)number))
        return TOKEN_NUMBER;
    token->count = (uint64_t)number;
    return TOKEN_COUNT;
}

static inline int read_number(char **at, const char *end, struct json_token *token)
{
    uint64_t count = 0;
    char *next = *at;

    for (; is_digit(*next); next++)
        count = count * 10 + (uint64_t)(*next - '0');
    if (next == end || next - *at > EXACT_DIGITS || *next == '.' || (*next | ' ') == 'e')
        return read_rare_number(at, end, token);
    token->count = count;
    *at = next;
    return TOKEN_COUNT;
}

static inline int read_word(char **at, const char *end, const char *word, int kind)
{
    size_t length = strlen(word);
    size_t left = (size_t)(end - *at);

    if (left < length)
        return memcmp(*at, word, left) == 0 ? TOKEN_UNFINISHED : TOKEN_INVALID;
    if (memcmp(*at, word, length) != 0)
        return TOKEN_INVALID;
    *at += length;
    return kind;
}

int json_token_next(char **at, const char *end, struct json_token *token)
{
    while (**at <= ' ' && (**at == ' ' || **at == '\n' || **at == '\r' || **at == '\t'))
        (*at)++;

    char first = **at;
    if (is_digit(first))
        return read_number(at, end, token);
    if (first == '"')
        return read_string(at, end, token);
    if (first == ',' || first == ':' || first == '{' || first == '}' || first == '[' ||
        first == ']')
        return *(*at)++;
    token->count = first == 't';
    if (first == 'n')
        return read_word(at, end, "null", TOKEN_NULL);
    if (first == 't' || first == 'f')
        return read_word(at, end, first == 't' ? "true" : "false", TOKEN_BOOL);
    if (first == '-')
        return read_rare_number(at, end, token);
    return *at == end ? TOKEN_UNFINISHED : TOKEN_INVALID;
}
