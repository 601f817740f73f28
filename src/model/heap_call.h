/* Which of the heap's functions the program has called. A zeroed call is unknown. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum call_kind {
    CALL_UNKNOWN,
    CALL_MALLOC,
    CALL_CALLOC,
    CALL_REALLOC,
    CALL_MEMALIGN, /* or one of its kin */
    CALL_FREE,
    CALL_NEW,
    CALL_NEW_ARRAY,
    CALL_DELETE,
    CALL_DELETE_ARRAY,
    /* These two are of either form. */
    CALL_SOME_NEW,
    CALL_SOME_DELETE,
    CALL_KIND_COUNT,
};

union heap_call {
    uint16_t bits;
    struct {
        uint16_t kind : 4;
        uint16_t is_sure : 1;  /* no operator of the program's own can be behind it */
        uint16_t is_sized : 1; /* a delete that is told the size of its block */
        uint16_t is_set : 1;   /* for tables, in which a zeroed entry has yet to be filled */
        /* The allocator that has served it, as an enum wire_allocator, or 0 if that is unknown. */
        uint16_t allocator : 3;
    };
};

/* As the program's source has them. That of CALL_UNKNOWN is NULL. */
extern const char *const call_kind_names[CALL_KIND_COUNT];

static inline bool call_kind_is_operator(enum call_kind kind)
{
    return kind >= CALL_NEW;
}

static inline bool call_kind_only_releases(enum call_kind kind)
{
    return kind == CALL_FREE || kind == CALL_DELETE || kind == CALL_DELETE_ARRAY ||
           kind == CALL_SOME_DELETE;
}

/* What holds for both. */
union heap_call heap_call_merge(union heap_call one, union heap_call other);
