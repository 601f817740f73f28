#include "model/heap_call.h"

#include <stddef.h>

const char *const call_kind_names[CALL_KIND_COUNT] = {
    [CALL_UNKNOWN] = NULL,        [CALL_MALLOC] = "malloc",
    [CALL_CALLOC] = "calloc",     [CALL_REALLOC] = "realloc",
    [CALL_MEMALIGN] = "memalign", [CALL_FREE] = "free",
    [CALL_NEW] = "new",           [CALL_NEW_ARRAY] = "new[]",
    [CALL_DELETE] = "delete",     [CALL_DELETE_ARRAY] = "delete[]",
    [CALL_SOME_NEW] = "new",      [CALL_SOME_DELETE] = "delete",
};

union heap_call heap_call_merge(union heap_call one, union heap_call other)
{
    if (!one.is_set)
        return other;
    if (one.kind != other.kind)
        one.kind = CALL_UNKNOWN;
    if (one.allocator != other.allocator)
        one.allocator = 0;
    one.is_sure &= other.is_sure;
    one.is_sized &= other.is_sized;
    return one;
}
