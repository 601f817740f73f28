#include "base/owners.h"

#include <stdlib.h>

#include "base/memory.h"

void owners_add(struct owners *owners)
{
    if (!owners->count)
        owners->count = memory_copy(&(size_t){1}, sizeof(size_t));
    ++*owners->count;
}

bool owners_leave(struct owners *owners)
{
    bool has_others = owners->count && --*owners->count > 0;

    if (!has_others)
        free(owners->count);
    owners->count = NULL;
    return has_others;
}
