#include "source/source.h"

#include "wire/records.h"

uint32_t source_awaited_types(unsigned calls)
{
    uint32_t types = 0;

    if (calls & AWAIT_ALLOCATIONS)
        types |= 1 << WIRE_ALLOCATED | 1 << WIRE_REALLOC_ENDED;
    if (calls & AWAIT_RELEASES)
        types |= 1 << WIRE_FREED | 1 << WIRE_REALLOC_BEGUN | 1 << WIRE_REALLOC_ENDED;
    return calls ? types | 1 << WIRE_ANNOTATED : 0;
}
