/* Lists of address ranges. */
#pragma once

#include <stdint.h>

#include "base/vector.h"

struct span {
    uint64_t start;
    uint64_t end;
};

typedef VECTOR(uint64_t) address_list;
typedef VECTOR(struct span) span_list;

static inline bool span_holds(struct span span, uint64_t address)
{
    return span.start <= address && address < span.end;
}

/* Sorts the list, and merges the spans that touch. */
void span_list_merge(span_list *list);
/* Both lists must be merged. */
void span_list_subtract(span_list *list, const span_list *removed);

/* In a merged list: the first span that ends after `address`, or NULL. */
static inline const struct span *span_list_from(const span_list *list, uint64_t address)
{
    if (!list->count)
        return NULL;

    const struct span *span = vector_floor(list, start, address);
    span = !span ? list->items : span + (span->end <= address);
    return span < list->items + list->count ? span : NULL;
}

static inline bool span_list_holds(const span_list *list, uint64_t address)
{
    const struct span *span = span_list_from(list, address);

    return span && span->start <= address;
}
