#include "base/span.h"

static int compare_spans(const void *left, const void *right)
{
    return ORDER(((const struct span *)left)->start, ((const struct span *)right)->start);
}

void span_list_merge(span_list *list)
{
    size_t kept = 0;

    vector_sort(list, compare_spans);
    VECTOR_FOR_EACH(span, list) {
        if (span->start >= span->end)
            continue;
        if (!kept || list->items[kept - 1].end < span->start)
            list->items[kept++] = *span;
        else if (list->items[kept - 1].end < span->end)
            list->items[kept - 1].end = span->end;
    }
    list->count = kept;
}
