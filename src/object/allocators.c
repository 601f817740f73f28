#include "object/allocators.h"

#include "arch/arch.h"
#include "base/memory.h"
#include "base/text.h"

#define NONE WIRE_NO_ARGUMENT

/* clang-format off */
#define ALLOCATES(size)                {WIRE_ALLOCATE, NONE, size, NONE}
#define ALLOCATES_ARRAY(count, size)   {WIRE_ALLOCATE, NONE, size, count}
#define ALLOCATES_INTO(pointer, size)  {WIRE_ALLOCATE_OUT, pointer, size, NONE}
#define REALLOCATES(pointer, size)     {WIRE_REALLOCATE, pointer, size, NONE}
#define REALLOCATES_ARRAY(pointer, count, size) {WIRE_REALLOCATE, pointer, size, count}
#define COPIES_STRING                  {WIRE_ALLOCATE_STRING, NONE, NONE, NONE}
#define MAY_THROW(size)                {WIRE_NEW, NONE, size, NONE}
#define MAY_THROW_ARRAY(count, size)   {WIRE_NEW, NONE, size, count}
#define RELEASES(pointer)              {WIRE_RELEASE, pointer, NONE, NONE}
#define RELEASES_IF_OWN(pointer)       {WIRE_RELEASE, pointer, pointer, NONE}
#define FILLS_OR_COPIES(buffer)        {WIRE_ALLOCATE_STRING, buffer, NONE, NONE}
#define PASSES_ON                      {ONLY_PASSES_ON, NONE, NONE, NONE}
#define MILESTONE(which)               {WIRE_MILESTONE, NONE, NONE, which}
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

/* For the allocators that bring their own, which bypass malloc and free. */
static const struct allocator_function operators[] = {
    {"_Znwm", MAY_THROW(0)},
    {"_Znam", MAY_THROW(0)},
    {"_ZnwmSt11align_val_t", MAY_THROW(0)},
    {"_ZnamSt11align_val_t", MAY_THROW(0)},
    {"_ZnwmRKSt9nothrow_t", MAY_THROW(0)},
    {"_ZnamRKSt9nothrow_t", MAY_THROW(0)},
    {"_ZnwmSt11align_val_tRKSt9nothrow_t", MAY_THROW(0)},
    {"_ZnamSt11align_val_tRKSt9nothrow_t", MAY_THROW(0)},
    {"_ZdlPv", RELEASES(0)},
    {"_ZdaPv", RELEASES(0)},
    {"_ZdlPvm", RELEASES(0)},
    {"_ZdaPvm", RELEASES(0)},
    {"_ZdlPvRKSt9nothrow_t", RELEASES(0)},
    {"_ZdaPvRKSt9nothrow_t", RELEASES(0)},
    {"_ZdlPvSt11align_val_t", RELEASES(0)},
    {"_ZdaPvSt11align_val_t", RELEASES(0)},
    {"_ZdlPvmSt11align_val_t", RELEASES(0)},
    {"_ZdaPvmSt11align_val_t", RELEASES(0)},
    {"_ZdlPvSt11align_val_tRKSt9nothrow_t", RELEASES(0)},
    {"_ZdaPvSt11align_val_tRKSt9nothrow_t", RELEASES(0)},
    {0},
};

/*
 * musl calls these directly. In a shared musl they have no symbols, but the public ones jump there.
 */
static const struct allocator_function musl[] = {
    {"__libc_malloc_impl", ALLOCATES(0)},
    {"__libc_realloc", REALLOCATES(0, 1)},
    {"__libc_free", RELEASES(0)},
    {0},
};

static const struct allocator_function jemalloc[] = {
    {"mallocx", ALLOCATES(0)},
    {"rallocx", REALLOCATES(0, 1)},
    {"xallocx", {WIRE_RESIZE_IN_PLACE, 0, 1, NONE}},
    {"dallocx", RELEASES(0)},
    {"sdallocx", RELEASES(0)},
    {"free_sized", RELEASES(0)},
    {"free_aligned_sized", RELEASES(0)},
    {0},
};

/* Its other tc_ functions are aliases of the standard ones. */
static const struct allocator_function tcmalloc[] = {
    {"tc_malloc_skip_new_handler", ALLOCATES(0)},
    {"tc_free_sized", RELEASES(0)},
    {"tc_free_aligned_sized", RELEASES(0)},
    {0},
};

/* The compiler inlines these into each other, so each needs its own probe. */
static const struct allocator_function mimalloc[] = {
    {"mi_malloc", ALLOCATES(0)},
    {"mi_zalloc", ALLOCATES(0)},
    {"mi_malloc_small", ALLOCATES(0)},
    {"mi_zalloc_small", ALLOCATES(0)},
    {"mi_malloc_aligned", ALLOCATES(0)},
    {"mi_zalloc_aligned", ALLOCATES(0)},
    {"mi_malloc_aligned_at", ALLOCATES(0)},
    {"mi_zalloc_aligned_at", ALLOCATES(0)},
    {"mi_valloc", ALLOCATES(0)},
    {"mi_pvalloc", ALLOCATES(0)},
    {"mi_memalign", ALLOCATES(1)},
    {"mi_aligned_alloc", ALLOCATES(1)},
    {"mi_heap_malloc", ALLOCATES(1)},
    {"mi_heap_zalloc", ALLOCATES(1)},
    {"mi_heap_malloc_small", ALLOCATES(1)},
    {"mi_heap_malloc_aligned", ALLOCATES(1)},
    {"mi_heap_zalloc_aligned", ALLOCATES(1)},
    {"mi_heap_malloc_aligned_at", ALLOCATES(1)},
    {"mi_heap_zalloc_aligned_at", ALLOCATES(1)},
    {"mi_heap_zalloc_small", ALLOCATES(1)},
    {"mi_umalloc", ALLOCATES(0)},
    {"mi_umalloc_small", ALLOCATES(0)},
    {"mi_uzalloc_small", ALLOCATES(0)},
    {"mi_umalloc_aligned", ALLOCATES(0)},
    {"mi_uzalloc_aligned", ALLOCATES(0)},
    {"mi_theap_malloc", ALLOCATES(1)},
    {"mi_theap_zalloc", ALLOCATES(1)},
    {"mi_theap_malloc_small", ALLOCATES(1)},
    {"mi_theap_zalloc_small", ALLOCATES(1)},
    {"mi_theap_malloc_aligned", ALLOCATES(1)},
    {"mi_theap_zalloc_aligned", ALLOCATES(1)},
    {"mi_ucalloc", ALLOCATES_ARRAY(0, 1)},
    {"mi_theap_calloc", ALLOCATES_ARRAY(1, 2)},
    {"mi_calloc", ALLOCATES_ARRAY(0, 1)},
    {"mi_mallocn", ALLOCATES_ARRAY(0, 1)},
    {"mi_calloc_aligned", ALLOCATES_ARRAY(0, 1)},
    {"mi_calloc_aligned_at", ALLOCATES_ARRAY(0, 1)},
    {"mi_heap_calloc", ALLOCATES_ARRAY(1, 2)},
    {"mi_heap_mallocn", ALLOCATES_ARRAY(1, 2)},
    {"mi_heap_calloc_aligned", ALLOCATES_ARRAY(1, 2)},
    {"mi_heap_calloc_aligned_at", ALLOCATES_ARRAY(1, 2)},
    {"mi_posix_memalign", ALLOCATES_INTO(0, 2)},
    {"mi_strdup", COPIES_STRING},
    {"mi_strndup", COPIES_STRING},
    {"mi_heap_strdup", COPIES_STRING},
    {"mi_heap_strndup", COPIES_STRING},
    {"mi_realpath", FILLS_OR_COPIES(1)},
    {"mi_heap_realpath", FILLS_OR_COPIES(2)},
    {"mi_new", MAY_THROW(0)},
    {"mi_new_aligned", MAY_THROW(0)},
    {"mi_new_nothrow", MAY_THROW(0)},
    {"mi_new_aligned_nothrow", MAY_THROW(0)},
    {"mi_heap_alloc_new", MAY_THROW(1)},
    {"mi_heap_try_new", MAY_THROW(1)},
    {"mi_theap_alloc_new", MAY_THROW(1)},
    {"mi_theap_alloc_new_nothrow", MAY_THROW(1)},
    {"mi_theap_alloc_new_n", MAY_THROW_ARRAY(1, 2)},
    {"mi_new_n", MAY_THROW_ARRAY(0, 1)},
    {"mi_heap_alloc_new_n", MAY_THROW_ARRAY(1, 2)},
    {"mi_realloc", REALLOCATES(0, 1)},
    {"mi_urealloc", REALLOCATES(0, 1)},
    {"mi_reallocf", REALLOCATES(0, 1)},
    {"mi_rezalloc", REALLOCATES(0, 1)},
    {"mi_expand", REALLOCATES(0, 1)},
    {"mi_realloc_aligned", REALLOCATES(0, 1)},
    {"mi_rezalloc_aligned", REALLOCATES(0, 1)},
    {"mi_realloc_aligned_at", REALLOCATES(0, 1)},
    {"mi_rezalloc_aligned_at", REALLOCATES(0, 1)},
    {"mi_heap_realloc", REALLOCATES(1, 2)},
    {"mi_heap_reallocf", REALLOCATES(1, 2)},
    {"mi_heap_rezalloc", REALLOCATES(1, 2)},
    {"mi_heap_realloc_aligned", REALLOCATES(1, 2)},
    {"mi_heap_rezalloc_aligned", REALLOCATES(1, 2)},
    {"mi_heap_realloc_aligned_at", REALLOCATES(1, 2)},
    {"mi_heap_rezalloc_aligned_at", REALLOCATES(1, 2)},
    {"mi_theap_realloc", REALLOCATES(1, 2)},
    {"mi_theap_rezalloc", REALLOCATES(1, 2)},
    {"mi_aligned_recalloc", REALLOCATES_ARRAY(0, 1, 2)},
    {"mi_aligned_offset_recalloc", REALLOCATES_ARRAY(0, 1, 2)},
    {"reallocarray", REALLOCATES_ARRAY(0, 1, 2)},
    {"mi_reallocarray", REALLOCATES_ARRAY(0, 1, 2)},
    {"mi_reallocn", REALLOCATES_ARRAY(0, 1, 2)},
    {"mi_recalloc", REALLOCATES_ARRAY(0, 1, 2)},
    {"mi_recalloc_aligned", REALLOCATES_ARRAY(0, 1, 2)},
    {"mi_recalloc_aligned_at", REALLOCATES_ARRAY(0, 1, 2)},
    {"mi_heap_reallocn", REALLOCATES_ARRAY(1, 2, 3)},
    {"mi_heap_recalloc", REALLOCATES_ARRAY(1, 2, 3)},
    {"mi_heap_recalloc_aligned", REALLOCATES_ARRAY(1, 2, 3)},
    {"mi_heap_recalloc_aligned_at", REALLOCATES_ARRAY(1, 2, 3)},
    {"mi_free", RELEASES(0)},
    {"mi_free_size", RELEASES(0)},
    {"mi_free_aligned", RELEASES(0)},
    {"mi_free_size_aligned", RELEASES(0)},
    {"mi_free_small", RELEASES(0)},
    {"mi_free_small_nonnull", RELEASES(0)},
    {"mi_free_small_local", RELEASES(0)},
    {"mi_free_small_local_nonnull", RELEASES(0)},
    {"mi_ufree", RELEASES(0)},
    {"mi_cfree", RELEASES_IF_OWN(0)},
    {"__libc_memalign", PASSES_ON},
    {"__libc_pvalloc", PASSES_ON},
    {"__libc_valloc", PASSES_ON},
    {"__posix_memalign", PASSES_ON},
    {"_aligned_malloc", PASSES_ON},
    {"cfree", PASSES_ON},
    {"vfree", PASSES_ON},
    {"mi__expand", PASSES_ON},
    {"mi_dupenv_s", PASSES_ON},
    {"mi_mbsdup", PASSES_ON},
    {"mi_wcsdup", PASSES_ON},
    {"mi_new_realloc", PASSES_ON},
    {"mi_new_reallocn", PASSES_ON},
    {"mi_reallocarr", PASSES_ON},
    {"reallocarr", PASSES_ON},
    {"mi_heap_destroy", MILESTONE(WIRE_DESTROY_HEAP)},
    {"mi_subproc_destroy", MILESTONE(WIRE_DESTROY_HEAP)},
    {0},
};

static const struct allocator_function mappings[] = {
    {"mmap", {WIRE_MAP, NONE, 1, NONE}},
    {"mmap64", {WIRE_MAP, NONE, 1, NONE}},
    {"munmap", {WIRE_UNMAP, 0, 1, NONE}},
    {"mremap", {WIRE_REMAP, 0, 2, NONE}},
    {0},
};

static const struct allocator_function process_control[] = {
    {"exit", MILESTONE(WIRE_EXIT)},
    {"_exit", MILESTONE(WIRE_LAST_CALL)},
    {"execve", MILESTONE(WIRE_EXEC)},
    {"execveat", MILESTONE(WIRE_EXEC)},
    {"fexecve", MILESTONE(WIRE_EXEC)},
    {"execl", MILESTONE(WIRE_EXEC_LIST)},
    {"execlp", MILESTONE(WIRE_EXEC_LIST)},
    {"fork", MILESTONE(WIRE_FORK)},
    {"makecontext", MILESTONE(WIRE_MAKE_FIBER)},
    {"sigaltstack", MILESTONE(WIRE_SET_SIGNAL_STACK)},
    {"shmat", {WIRE_MAP, NONE, NONE, NONE}},
    {"shmdt", {WIRE_UNMAP, 0, NONE, NONE}},
    {"__sbrk", {WIRE_MOVE_BREAK, NONE, 0, NONE}},
    {"ptrace", {WIRE_PTRACE, NONE, 0, NONE}}, /* its request takes the place of a size */
    {0},
};

static const struct allocator_function loader[] = {
    {"_dl_debug_state", {WIRE_LOADER, NONE, NONE, NONE}},
    {0},
};

/* Where two rows claim one function, the first has it; so the C libraries come last. */
const struct allocator allocator_table[] = {
    {"jemalloc",
     NULL,
     {"mallocx", "mallctl", "je_malloc_default"},
     {standard, jemalloc, operators},
     "libjemalloc",
     {"je_", "jemalloc_"}},
    {"jemalloc",
     "je_",
     {"malloc", "mallocx"},
     {standard, jemalloc},
     "libjemalloc",
     {"je_", "jemalloc_"}},
    {"jemalloc", "_rjem_", {"malloc", "mallocx"}, {standard, jemalloc}, NULL, {"_rjem_"}},
    {"jemalloc", NULL, {"je_mallocx", "_rjem_mallocx"}, {operators}, NULL, {NULL}},
    {"tcmalloc",
     NULL,
     {"tc_malloc"},
     {standard, tcmalloc, operators, mappings},
     "libtcmalloc",
     {"tc_", "_ZN8tcmalloc", "_Z20TCMalloc_System", "_ZN16MmapSysAllocator", "_ZN15MallocExtension",
      "_ZN13TCMallocGuard"}},
    {"mimalloc",
     NULL,
     {"mi_free", "mi_malloc", "mi_process_init"},
     {standard, mimalloc, operators},
     "libmimalloc",
     {"mi_", "_mi_"}},
    {"musl",
     NULL,
     {"__dls3", "__libc_malloc_impl", "__simple_malloc"},
     {standard, musl},
     NULL,
     {NULL}},
    {"glibc", NULL, {"gnu_get_libc_version", "_int_malloc"}, {standard}, NULL, {NULL}},
    {NULL, NULL, {"__libc_start_main"}, {mappings, process_control}, NULL, {NULL}},
    {NULL, NULL, {"_dl_debug_state"}, {loader}, NULL, {NULL}},
};

const size_t allocator_table_length = ARRAY_LENGTH(allocator_table);

bool allocator_signature_is_exec(struct signature signature)
{
    return signature.action == WIRE_MILESTONE &&
           (signature.count == WIRE_EXEC || signature.count == WIRE_EXEC_LIST);
}

unsigned allocator_argument_mask(struct signature signature)
{
    enum {
        FIRST_FOUR = 0xf,  /* mremap needs its flags and the old size too */
        FIRST_FIVE = 0x1f, /* and mmap all but its offset */
        ALL_IN_REGISTERS = (1 << ARCH_ARGUMENT_REGISTERS) - 1,
    };

    if (signature.action == WIRE_MILESTONE)
        return allocator_signature_is_exec(signature) ? ALL_IN_REGISTERS
                                                      : signature.count >= WIRE_MAKE_FIBER;
    if (signature.action == WIRE_MAP)
        return signature.size == WIRE_NO_ARGUMENT ? 1 : FIRST_FIVE;
    if (signature.action == WIRE_REMAP)
        return FIRST_FOUR;
    return (1U << signature.pointer | 1U << signature.size | 1U << signature.count) &
           ~(1U << WIRE_NO_ARGUMENT);
}

bool allocator_list_is_extension(const struct allocator_function *list)
{
    return list == jemalloc;
}

bool allocator_name_is_extension(const char *symbol)
{
    for (const struct allocator_function *f = jemalloc; f->symbol; f++) {
        if (f->signature.action != WIRE_RELEASE && strcmp(symbol, f->symbol) == 0)
            return true;
    }
    return false;
}

struct stand_in_choice allocator_stand_in(const char *thrower)
{
    if (text_starts_with(thrower, "mi_heap_"))
        return (struct stand_in_choice){{"mi_heap_malloc"}, true, 0};
    if (text_starts_with(thrower, "mi_theap_"))
        return (struct stand_in_choice){{"mi_theap_malloc"}, true, 0};
    if (strstr(thrower, "align"))
        return (struct stand_in_choice){{"memalign", "aligned_alloc", "mi_memalign"}, true, 1};
    return (struct stand_in_choice){.names = {"malloc", "mi_malloc"}};
}

const char *allocator_standard_name(const char *symbol)
{
    for (const struct allocator_function *f = symbol[0] == '_' ? operators : standard; f->symbol;
         f++) {
        if (strcmp(symbol, f->symbol) == 0)
            return f->symbol;
    }
    return NULL;
}

const struct allocator_function *allocator_operators(void)
{
    return operators;
}

bool allocator_name_allocates(const char *symbol)
{
    static const struct allocator_function *const lists[] = {standard, operators, jemalloc,
                                                             mimalloc};

    for (size_t i = 0; i < ARRAY_LENGTH(lists); i++) {
        for (const struct allocator_function *f = lists[i]; f->symbol; f++) {
            if (strcmp(symbol, f->symbol) == 0)
                return f->signature.action < WIRE_RELEASE;
        }
    }
    return false;
}

bool allocator_name_bypasses_gate(const char *symbol)
{
    static const char *const tcmalloc_families[] = {
        "tc_malloc", "tc_calloc", "tc_realloc",  "tc_free",          "tc_cfree",
        "tc_new",    "tc_delete", "tc_memalign", "tc_posix_memalign"};

    for (size_t i = 0; symbol[0] == 't' && i < ARRAY_LENGTH(tcmalloc_families); i++) {
        if (text_starts_with(symbol, tcmalloc_families[i]))
            return true;
    }
    for (const struct allocator_function *f = mimalloc;
         text_starts_with(symbol, "mi_") && f->symbol; f++) {
        if (strcmp(symbol, f->symbol) == 0)
            return true;
    }
    return false;
}

/* In glibc 2.43 that code has no jump that leads to a free address of a large process. */
bool allocator_keeps_body_private(const struct allocator *allocator, const char *symbol)
{
    return strcmp(allocator->name, "glibc") == 0 && strcmp(symbol, "memalign") == 0;
}
