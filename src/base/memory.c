#include "base/memory.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void *checked(void *block)
{
    if (!block) {
        fputs("memtrace: out of memory; free some, or trace for a shorter time\n", stderr);
        abort();
    }
    return block;
}

void *memory_zeroed(size_t count, size_t size)
{
    return checked(calloc(count ? count : 1, size ? size : 1));
}

void *memory_resize(void *block, size_t count, size_t size)
{
    return checked(reallocarray(block, count ? count : 1, size ? size : 1));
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
    char *text;

    return checked(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *string_format(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    char *text = string_vformat(format, arguments);
    va_end(arguments);
    return text;
}

FILE *text_buffer_open(struct text_buffer *buffer)
{
    return buffer->out = checked(open_memstream(&buffer->text, &buffer->size));
}

char *text_buffer_close(struct text_buffer *buffer)
{
    return checked(fclose(buffer->out) == 0 ? buffer->text : NULL);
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
