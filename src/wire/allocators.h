/* The allocators that a gate tells apart in its records. */
#pragma once

enum wire_allocator {
    WIRE_ANY_ALLOCATOR, /* it is not known, or is one that may pass its blocks on to another */
    WIRE_GLIBC,
    WIRE_MUSL,
    WIRE_JEMALLOC,
    WIRE_TCMALLOC,
    WIRE_MIMALLOC,
    WIRE_ALLOCATOR_COUNT,
};

/* The number may come from a target, and so be any. */
static inline const char *wire_allocator_name(unsigned number)
{
    static const char *const names[WIRE_ALLOCATOR_COUNT] = {"unknown",  "glibc",    "musl",
                                                            "jemalloc", "tcmalloc", "mimalloc"};

    return names[number < WIRE_ALLOCATOR_COUNT ? number : WIRE_ANY_ALLOCATOR];
}
