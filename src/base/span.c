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

void span_list_subtract(span_list *list, const span_list *removed)
{
    span_list rest = {0};

    VECTOR_FOR_EACH(span, list) {
        for (uint64_t at = span->start; at < span->end;) {
            const struct span *gap = span_list_from(removed, at);
            uint64_t end = gap && gap->start < span->end ? gap->start : span->end;

            if (at < end)
                vector_push(&rest, (struct span){at, end});
            at = gap ? gap->end : span->end;
        }
    }
    vector_free(list);
    *list = rest;
}
