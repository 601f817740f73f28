/*
 * A compiler may call these two for a struct, even in code that has no libc. The bytes are volatile
 * so that it does not turn the loops into such calls too.
 */
#include <stddef.h>

#pragma GCC visibility push(hidden)

void *memcpy(void *to, const void *from, size_t size);
void *memset(void *to, int byte, size_t size);

void *memcpy(void *to, const void *from, size_t size)
{
    while (size--)
        ((volatile char *)to)[size] = ((const char *)from)[size];
    return to;
}

void *memset(void *to, int byte, size_t size)
{
    while (size--)
        ((volatile char *)to)[size] = (char)byte;
    return to;
}

#pragma GCC visibility pop
