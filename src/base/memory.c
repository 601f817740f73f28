#include "base/memory.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/budget.h"

enum {
    STATUS_OUT_OF_MEMORY = 125
};

void memory_recover(void)
{
    if (budget_note_failure())
        return;
    fputs("memtrace: out of memory; free some, or raise `ulimit -v`\n", stderr);
    _exit(STATUS_OUT_OF_MEMORY);
}

/* Tables that start zeroed double when they grow, and both are there for a moment. */
void *memory_zeroed(size_t count, size_t size)
{
    void *block;

    while (!(block = calloc(count ? count : 1, size ? size : 1)))
        memory_recover();
    budget_note_allocation(count * size, 2 * count * size);
    return block;
}

/* Vectors grow by half, in place. */
void *memory_resize(void *block, size_t count, size_t size)
{
    void *resized;

    while (!(resized = reallocarray(block, count ? count : 1, size ? size : 1)))
        memory_recover();
    budget_note_allocation(count * size, count * size / 2);
    return resized;
}

void *memory_copy(const void *source, size_t size)
{
    void *copy = memory_resize(NULL, 1, size);

    return size ? memcpy(copy, source, size) : copy;
}

char *string_copy(const char *text)
{
    return text ? memory_copy(text, strlen(text) + 1) : NULL;
}

char *string_vformat(const char *format, va_list arguments)
{
    for (;; memory_recover()) {
        va_list copy;
        char *text;

        va_copy(copy, arguments);
        int length = vasprintf(&text, format, copy);
        va_end(copy);
        if (length >= 0)
            return text;
    }
}

char *string_format(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    char *text = string_vformat(format, arguments);
    va_end(arguments);
    return text;
}

static ssize_t append_text(void *context, const char *bytes, size_t size)
{
    struct text_buffer *buffer = context;

    if (buffer->size + size >= buffer->capacity) {
        buffer->capacity = buffer->size + size + buffer->size / 2 + 1;
        buffer->text = memory_resize(buffer->text, 1, buffer->capacity);
    }
    memcpy(buffer->text + buffer->size, bytes, size);
    buffer->size += size;
    buffer->text[buffer->size] = '\0';
    return (ssize_t)size;
}

/* For ftell. The only place is the end. */
static int find_end(void *context, off64_t *offset, int whence)
{
    const struct text_buffer *buffer = context;

    if (*offset || whence == SEEK_SET)
        return -1;
    *offset = (off64_t)buffer->size;
    return 0;
}

/* open_memstream would allocate by itself, and lose text if that failed. */
FILE *text_buffer_open(struct text_buffer *buffer)
{
    const cookie_io_functions_t functions = {.write = append_text, .seek = find_end};

    *buffer = (struct text_buffer){.text = memory_zeroed(1, 1), .capacity = 1};
    while (!(buffer->out = fopencookie(buffer, "w", functions)))
        memory_recover();
    return buffer->out;
}

char *text_buffer_close(struct text_buffer *buffer)
{
    fclose(buffer->out);
    return buffer->text;
}

void cleanup_memory(void *variable)
{
    free(*(void **)variable);
}

void cleanup_descriptor(const int *descriptor)
{
    int cause = errno;

    if (*descriptor >= 0)
        close(*descriptor);
    errno = cause;
}

void cleanup_file(FILE **file)
{
    if (*file)
        fclose(*file);
}
