#include "resident/allocators/mimalloc.h"

static bool walk_heap(struct heap_walk *walk)
{
    return mimalloc_walk_version_3(walk) || mimalloc_walk_version_2(walk);
}

void mimalloc_read(struct resident_pages *pages, const struct allocator_home *home,
                   struct heap_reading *reading)
{
    static const struct heap_walker walker = HEAP_WALKER(walk_heap, "mimalloc");

    heap_walk_run(&walker, pages, home, reading);
}
