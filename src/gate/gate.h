/*
 * gate/ is a library that is preloaded into a target. It wraps the allocator, and lets only sampled
 * calls reach a probe. It has no ledger, thread, file or lock, and makes no system call.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "wire/gate.h"
#include "wire/sampling.h"

#pragma GCC visibility push(hidden)

#define EXPORTED __attribute__((visibility("default")))
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define RARELY __attribute__((noinline))
/* What every call touches lies together: the code on one page, and the data on another. */
#define HOT __attribute__((hot, flatten))
#define HOT_DATA __attribute__((section(".data.hot")))
#define THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))

/* ---- settings.c: whether memtrace is attached, and how it samples ---- */

extern volatile struct gate_state gate_state;

/* ---- sampling.c: which calls reach the probe ---- */

extern THREAD_LOCAL struct sampler gate_sampler;

/* Counts the bytes of a call. If this is false, gate_decide has the last word. */
static inline bool gate_lets_pass(size_t size)
{
    return LIKELY(!gate_state.semaphore) || LIKELY(gate_sampler.seed == gate_state.settings.seed &&
                                                   sampler_skip(&gate_sampler, size));
}

bool gate_decide(size_t size);
/* Returns `block`, which may be NULL. */
void *gate_report_sample(void *block, size_t size);
/* Returns whether the block may have been sampled, and has then reported the call. */
bool gate_report_release(void *block, enum gate_call call);
void gate_report_realloc_end(void *block, bool is_still_there);

/* ---- samples.c: the addresses of the sampled blocks that are live ---- */

enum {
    FILTER_SLOTS = 1 << 16,
    FILTER_ONE = 1 << 8,
};

/* A slot has the number of its samples in the high byte, and the XOR of their tags in the low. */
extern uint16_t samples_filter[FILTER_SLOTS];

/* A slot stands for 64 KiB, so that a whole heap's slots stay in the cache. */
static inline uint16_t *samples_filter_slot(uintptr_t address)
{
    return &samples_filter[(uint32_t)address >> 16];
}

static inline uint8_t samples_tag(uintptr_t address)
{
    return (uint8_t)(address >> 4 ^ address >> 12);
}

/* True if the slot has several samples, or one with this tag. */
static inline bool samples_may_hold(const void *block)
{
    uint16_t slot = __atomic_load_n(samples_filter_slot((uintptr_t)block), __ATOMIC_RELAXED);

    if (LIKELY(!slot))
        return false;
    return slot >= 2 * FILTER_ONE || (uint8_t)slot == samples_tag((uintptr_t)block);
}

void samples_add(uintptr_t address, uint64_t epoch);
/* Never false for an address that was added in this epoch. */
bool samples_remove(uintptr_t address, uint64_t epoch);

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
