#include "object/allocators.h"

#include "base/memory.h"

#define NONE WIRE_NO_ARGUMENT

/* clang-format off */
#define ALLOCATES(size)                {WIRE_ALLOCATE, NONE, size, NONE}
#define ALLOCATES_ARRAY(count, size)   {WIRE_ALLOCATE, NONE, size, count}
#define ALLOCATES_INTO(pointer, size)  {WIRE_ALLOCATE_OUT, pointer, size, NONE}
#define REALLOCATES(pointer, size)     {WIRE_REALLOCATE, pointer, size, NONE}
#define RELEASES(pointer)              {WIRE_RELEASE, pointer, NONE, NONE}
/* clang-format on */

/* reallocarray, strdup and libstdc++'s operators end up in these. */
static const struct allocator_function standard[] = {
    {"malloc", ALLOCATES(0)},
    {"calloc", ALLOCATES_ARRAY(0, 1)},
    {"realloc", REALLOCATES(0, 1)},
    {"free", RELEASES(0)},
    {"memalign", ALLOCATES(1)},
    {"aligned_alloc", ALLOCATES(1)},
    {"posix_memalign", ALLOCATES_INTO(0, 2)},
    {"valloc", ALLOCATES(0)},
    {"pvalloc", ALLOCATES(0)},
    {0},
};

static const struct allocator_function mappings[] = {
    {"mmap", {WIRE_MAP, NONE, 1, NONE}},
    {"mmap64", {WIRE_MAP, NONE, 1, NONE}},
    {"munmap", {WIRE_UNMAP, 0, 1, NONE}},
    {"mremap", {WIRE_REMAP, 0, 2, NONE}},
    {0},
};

static const struct allocator_function loader[] = {
    {"_dl_debug_state", {WIRE_LOADER, NONE, NONE, NONE}},
    {0},
};

const struct allocator allocator_table[] = {
    {"glibc", {"gnu_get_libc_version", "_int_malloc"}, {standard}},
    {NULL, {"__libc_start_main"}, {mappings}},
    {NULL, {"_dl_debug_state"}, {loader}},
};

const size_t allocator_table_length = ARRAY_LENGTH(allocator_table);
