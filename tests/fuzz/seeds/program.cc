// Built into the seeds of fuzz_object, and never run. It has a little of all that memtrace reads:
// an allocator, a USDT probe, inlined calls, nested scopes and several shapes of stack frame.
#include <stddef.h>

#include "memtrace.h"

extern "C" void *more_memory(size_t size);
extern "C" void give_back(void *block);

extern "C" __attribute__((noinline)) void *malloc(size_t size)
{
    return size ? static_cast<char *>(more_memory(size + 16)) + 16 : nullptr;
}

extern "C" __attribute__((noinline)) void free(void *block)
{
    if (block)
        give_back(static_cast<char *>(block) - 16);
}

void *operator new(size_t size)
{
    void *block = malloc(size);

    while (!block)
        block = more_memory(size);
    return block;
}

// It ends in a jump through the PLT, so its exits are those of another function.
void *operator new[](size_t size)
{
    return operator new(size);
}

// memtrace knows tcmalloc by this name, and then probes the operators too.
extern "C" void *tc_malloc(size_t size)
{
    return malloc(size);
}

// The fuzzer names it as --allocator would. It ends in a helper.
extern "C" void *pool_get(size_t size)
{
    struct Helper {
        __attribute__((noinline)) static void *refill(size_t bytes)
        {
            return static_cast<char *>(malloc(bytes)) + 8;
        }
    };

    return size > 64 ? Helper::refill(size) : nullptr;
}

namespace shop
{
namespace
{
struct Cart {
    void *items;

    __attribute__((always_inline)) void grow(size_t count)
    {
        free(items);
        items = operator new(count * 8);
        memtrace_alloc("carts", items, count, MEMTRACE_POOLED);
    }
};
} // namespace

void fill(size_t count)
{
    alignas(64) Cart cart = {__builtin_alloca(count)};

    for (size_t i = 0; i < count; i++)
        cart.grow(i);
    give_back(&cart);
}
} // namespace shop
