/* Hooks on Python's allocator that only pass each call on. No tool that hooks it can cost less. */
#include <stddef.h>

enum {
    DOMAIN_MEMORY = 1,
    DOMAIN_OBJECTS,
};

struct allocator {
    void *context;
    void *(*allocate)(void *context, size_t size);
    void *others[2];
    void (*release)(void *context, void *block);
};

void PyMem_GetAllocator(int domain, struct allocator *allocator);
void PyMem_SetAllocator(int domain, struct allocator *allocator);
void install(void);

static struct allocator original;

static void *allocate(void *context, size_t size)
{
    return original.allocate(context, size);
}

static void release(void *context, void *block)
{
    original.release(context, block);
}

void install(void)
{
    PyMem_GetAllocator(DOMAIN_OBJECTS, &original);

    struct allocator hooks = original;
    hooks.allocate = allocate;
    hooks.release = release;
    PyMem_SetAllocator(DOMAIN_MEMORY, &hooks);
    PyMem_SetAllocator(DOMAIN_OBJECTS, &hooks);
}
