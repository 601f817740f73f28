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

/* The other way round. Returns the length. What is no character gives bytes that are none. */
size_t text_encode(uint32_t character, char bytes[TEXT_MAX_CHARACTER_BYTES]);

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
bool path_is_library(const char *path);
