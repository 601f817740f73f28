/*
 * Allocation that cannot fail, and scope-bound cleanup. An allocation that the system refuses is
 * paid for from the budget's reserve, which ends the recording. Only if that is gone too does
 * memtrace exit.
 */
#pragma once

#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>

#define ARRAY_LENGTH(array) (sizeof(array) / sizeof((array)[0]))

#define AUTO_FREE __attribute__((cleanup(cleanup_memory)))
#define AUTO_CLOSE __attribute__((cleanup(cleanup_descriptor)))
#define AUTO_FCLOSE __attribute__((cleanup(cleanup_file)))

void *memory_zeroed(size_t count, size_t size) __attribute__((returns_nonnull));
void *memory_resize(void *block, size_t count, size_t size) __attribute__((returns_nonnull));
void *memory_copy(const void *source, size_t size) __attribute__((returns_nonnull));

/* For a library's allocation that has failed. If this returns, try it again. */
void memory_recover(void);

/* NULL stays NULL. */
char *string_copy(const char *text);
char *string_format(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));
char *string_vformat(const char *format, va_list arguments)
    __attribute__((format(printf, 1, 0), returns_nonnull));

/* A stream that collects a string. */
struct text_buffer {
    FILE *out;
    char *text;
    size_t size;
    size_t capacity;
};

FILE *text_buffer_open(struct text_buffer *buffer) __attribute__((returns_nonnull));
/* The caller frees the result. */
char *text_buffer_close(struct text_buffer *buffer) __attribute__((returns_nonnull));

void cleanup_memory(void *variable);
void cleanup_descriptor(const int *descriptor);
void cleanup_file(FILE **file);
