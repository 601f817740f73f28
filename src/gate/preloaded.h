/* The preloaded gate: a library that comes before the allocator in the loader's search order. */
#pragma once

#include "gate/gate.h"

#pragma GCC visibility push(hidden)

#define EXPORTED __attribute__((visibility("default")))
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
/* What every call touches lies together: the code on one page, and the data on another. */
#define HOT __attribute__((hot, flatten))
#define HOT_DATA __attribute__((section(".data.hot")))
#define THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))

/* ---- next.c: the functions that the program would call without the gate ---- */

/* clang-format off */
#define C_FUNCTIONS(X) \
    X(malloc) X(free) X(calloc) X(realloc) X(memalign) X(aligned_alloc) X(posix_memalign) \
    X(valloc) X(pvalloc)

#define OPERATORS(X) \
    X(_Znwm) X(_Znam) X(_ZnwmRKSt9nothrow_t) X(_ZnamRKSt9nothrow_t) \
    X(_ZnwmSt11align_val_t) X(_ZnamSt11align_val_t) \
    X(_ZnwmSt11align_val_tRKSt9nothrow_t) X(_ZnamSt11align_val_tRKSt9nothrow_t) \
    X(_ZdlPv) X(_ZdaPv) X(_ZdlPvm) X(_ZdaPvm) X(_ZdlPvRKSt9nothrow_t) X(_ZdaPvRKSt9nothrow_t) \
    X(_ZdlPvSt11align_val_t) X(_ZdaPvSt11align_val_t) \
    X(_ZdlPvmSt11align_val_t) X(_ZdaPvmSt11align_val_t) \
    X(_ZdlPvSt11align_val_tRKSt9nothrow_t) X(_ZdaPvSt11align_val_tRKSt9nothrow_t)

#define NEXT_INDEX(name) NEXT_##name,
enum next_function { C_FUNCTIONS(NEXT_INDEX) OPERATORS(NEXT_INDEX) NEXT_COUNT };
/* clang-format on */

extern void *next_functions[NEXT_COUNT];
/* The operators only allocate and free as malloc does, so the gate can do their work. */
extern bool next_operators_are_plain;
/* It is glibc's, which never calls malloc by a name that the gate could take. */
extern bool next_realloc_is_plain;

/* Never NULL: a C function that cannot be had allocates nothing. An operator may be NULL. */
void *next_find(enum next_function function);

#define NEXT_ADDRESS(name) (__atomic_load_n(&next_functions[NEXT_##name], __ATOMIC_ACQUIRE))
#define NEXT(name) ((__typeof__(&(name)))(NEXT_ADDRESS(name) ?: next_find(NEXT_##name)))

/* ---- malloc.c: the C functions ---- */

/* The operators call these, since another malloc may come before the gate's in the search order. */
void *gate_malloc(size_t size);
void *gate_memalign(size_t alignment, size_t size);
void gate_free(void *block);

#pragma GCC visibility pop
