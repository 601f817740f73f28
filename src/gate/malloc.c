/* The malloc family. A call that is not sampled jumps straight on to the allocator. */
#include <errno.h>
#include <malloc.h>
#include <stdlib.h>

#include "gate/preloaded.h"

EXPORTED void free_sized(void *block, size_t size);
EXPORTED void free_aligned_sized(void *block, size_t alignment, size_t size);
EXPORTED void cfree(void *block);

static THREAD_LOCAL struct sampler sampler;

static void *first_malloc(size_t size);
static void first_free(void *block);

/* Unlike next_functions these are never NULL, which spares the fast paths a test. */
HOT_DATA static void *(*next_malloc)(size_t) = first_malloc;
HOT_DATA static void (*next_free)(void *) = first_free;

static void *first_malloc(size_t size)
{
    void *(*next)(size_t) = NEXT(malloc);

    if (next == NEXT_ADDRESS(malloc))
        __atomic_store_n(&next_malloc, next, __ATOMIC_RELEASE);
    return next(size);
}

static void first_free(void *block)
{
    void (*next)(void *) = NEXT(free);

    if (next == NEXT_ADDRESS(free))
        __atomic_store_n(&next_free, next, __ATOMIC_RELEASE);
    next(block);
}

/* Counts the bytes of a call. If this is false, gate_decide has the last word. */
static inline bool lets_pass(size_t size)
{
    return LIKELY(!gate_state.semaphore) ||
           LIKELY(sampler.seed == gate_state.settings.seed && sampler_skip(&sampler, size));
}

static inline bool may_be_sample(const void *block)
{
    return samples_may_hold(&gate_samples, (uintptr_t)block);
}

static void *report_if(bool is_sampled, void *block, size_t size)
{
    return is_sampled ? gate_report_sample(&sampler, block, size, sampler.interval) : block;
}

RARELY static void *consider_malloc(size_t size)
{
    bool is_sampled = !lets_pass(size) && gate_decide(&sampler, size);

    return report_if(is_sampled, NEXT(malloc)(size), size);
}

/* Both fast paths are a few loads and a jump, with no frame. */
HOT void *gate_malloc(size_t size)
{
    if (LIKELY(lets_pass(size)))
        return __atomic_load_n(&next_malloc, __ATOMIC_ACQUIRE)(size);
    return consider_malloc(size);
}

EXPORTED void *malloc(size_t size)
    __attribute__((alias("gate_malloc"), hot, nothrow, leaf, malloc, alloc_size(1)));

RARELY static void consider_free(void *block)
{
    gate_report_release(&sampler, block, GATE_FREED);
    NEXT(free)(block);
}

HOT void gate_free(void *block)
{
    if (LIKELY(!may_be_sample(block)))
        __atomic_load_n(&next_free, __ATOMIC_ACQUIRE)(block);
    else
        consider_free(block);
}

EXPORTED void free(void *block) __attribute__((alias("gate_free"), hot, nothrow, leaf));

void cfree(void *block)
{
    gate_free(block);
}

void free_sized(void *block, size_t size __attribute__((unused)))
{
    gate_free(block);
}

void free_aligned_sized(void *block, size_t alignment __attribute__((unused)),
                        size_t size __attribute__((unused)))
{
    gate_free(block);
}

/*
 * These may be built from each other inside the allocator, and come through the gate again. The
 * thread's count is put aside meanwhile, so that a block has only one chance.
 */
struct aside {
    bool is_sampled;
    uint64_t left;
};

RARELY static struct aside put_aside(size_t size)
{
    bool is_sampled = !lets_pass(size) && gate_decide(&sampler, size);
    struct aside aside = {is_sampled, sampler.left};

    sampler.left = UINT64_MAX;
    return aside;
}

static void *take_up(struct aside aside, void *block, size_t size)
{
    sampler.left = aside.left;
    return report_if(aside.is_sampled, block, size);
}

/* The same for a call that has been let pass, which then needs no function but the allocator's. */
#define UNCOUNTED(call)                                                                            \
    ({                                                                                             \
        uint64_t left = sampler.left;                                                              \
        sampler.left = UINT64_MAX;                                                                 \
        void *result = (call);                                                                     \
        sampler.left = left;                                                                       \
        result;                                                                                    \
    })

RARELY static void *consider_calloc(size_t count, size_t size)
{
    struct aside aside = put_aside(count * size);

    return take_up(aside, NEXT(calloc)(count, size), count * size);
}

HOT EXPORTED void *calloc(size_t count, size_t size)
{
    void *(*next)(size_t, size_t) = NEXT_ADDRESS(calloc);

    return LIKELY(next && lets_pass(count * size)) ? UNCOUNTED(next(count, size))
                                                   : consider_calloc(count, size);
}

RARELY static void *consider_realloc(void *block, size_t size)
{
    bool was_sampled =
        may_be_sample(block) && gate_report_release(&sampler, block, GATE_REALLOC_BEGUN);
    struct aside aside = put_aside(size);
    void *result = NEXT(realloc)(block, size);

    if (was_sampled)
        gate_report_realloc_end(block, !result && size);
    return take_up(aside, result, size);
}

static void *uncounted_realloc(void *block, size_t size);

HOT_DATA static void *(*next_realloc)(void *, size_t) = uncounted_realloc;

/* Takes itself out of the way where it is not needed. */
HOT static void *uncounted_realloc(void *block, size_t size)
{
    void *(*next)(void *, size_t) = NEXT(realloc);

    if (next_realloc_is_plain && next == NEXT_ADDRESS(realloc))
        __atomic_store_n(&next_realloc, next, __ATOMIC_RELEASE);
    return UNCOUNTED(next(block, size));
}

HOT EXPORTED void *realloc(void *block, size_t size)
{
    if (LIKELY(!may_be_sample(block) && lets_pass(size)))
        return __atomic_load_n(&next_realloc, __ATOMIC_ACQUIRE)(block, size);
    return consider_realloc(block, size);
}

EXPORTED void *reallocarray(void *block, size_t count, size_t size)
{
    size_t bytes;

    if (!__builtin_mul_overflow(count, size, &bytes))
        return consider_realloc(block, bytes);
    errno = ENOMEM;
    return NULL;
}

RARELY void *gate_memalign(size_t alignment, size_t size)
{
    struct aside aside = put_aside(size);

    return take_up(aside, NEXT(memalign)(alignment, size), size);
}

EXPORTED void *memalign(size_t alignment, size_t size)
{
    return gate_memalign(alignment, size);
}

EXPORTED void *aligned_alloc(size_t alignment, size_t size)
{
    struct aside aside = put_aside(size);

    return take_up(aside, NEXT(aligned_alloc)(alignment, size), size);
}

EXPORTED int posix_memalign(void **result, size_t alignment, size_t size)
{
    struct aside aside = put_aside(size);
    int failure = NEXT(posix_memalign)(result, alignment, size);

    take_up(aside, failure ? NULL : *result, size);
    return failure;
}

EXPORTED void *valloc(size_t size)
{
    struct aside aside = put_aside(size);

    return take_up(aside, NEXT(valloc)(size), size);
}

EXPORTED void *pvalloc(size_t size)
{
    struct aside aside = put_aside(size);

    return take_up(aside, NEXT(pvalloc)(size), size);
}
