/* Fits styled text to the width of the screen. */
#pragma once

#include <stddef.h>

/*
 * Breaks each long line between two words, and indents the rest. Only a word that would not fit a
 * line of its own is split. The caller frees the result.
 */
char *wrap_lines(const char *text, size_t width);
