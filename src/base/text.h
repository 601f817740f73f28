/* Names from a target are arbitrary bytes. These functions keep them text. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

/* The length of the UTF-8 character at `text`, or 0 if the bytes there are not one. */
size_t text_decode(const char *text, uint32_t *character);

enum {
    TEXT_MAX_CHARACTER_BYTES = 4
};

/*
 * The other way round. Returns the length, which is at most TEXT_MAX_CHARACTER_BYTES. What is no
 * character gives bytes that are none.
 */
static inline size_t text_encode(uint32_t character, char *bytes)
{
    size_t length = character < 0x80 ? 1 : character < 0x800 ? 2 : character < 0x10000 ? 3 : 4;

    for (size_t i = length - 1; i > 0; i--, character >>= 6)
        bytes[i] = (char)(0x80 | (character & 0x3f));
    bytes[0] = (char)(length == 1 ? character : 0xff00U >> length | character);
    return length;
}

/* The pattern is an extended shell pattern. */
bool text_matches(const char *pattern, const char *text);

/* Whether a terminal would act on the character, or reorder the line for it. */
bool text_is_control(uint32_t character);

/* A copy that is safe on a terminal: other bytes become \xNN. */
char *text_printable(const char *text);
void text_print(FILE *out, const char *text);

/* The characters in valid UTF-8. */
size_t text_length(const char *text);

bool text_starts_with(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);
const char *path_basename(const char *path);
/* What follows the folder in the path, or NULL if the path does not lie in it. */
const char *path_below(const char *folder, const char *path);
/* The way from a folder to a path, which may begin with "../". Both must be absolute. */
char *path_from(const char *folder, const char *path);
/* With the working folder before it, if it is relative and that folder is known. */
char *path_absolute(const char *path);
/* With each "name/../" taken out, by the text alone. */
char *path_without_dots(const char *path);
bool path_is_library(const char *path);
/* Whether the file lies where a system or a toolchain installs its own. */
bool path_is_of_system(const char *path);
