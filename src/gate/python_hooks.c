/*
 * The functions that memtrace puts into CPython's tables. Each has the original do the work, so
 * they are harmless at any time, also once memtrace has gone. They count only the requests that
 * pymalloc serves itself, since the others are seen in malloc.
 *
 * They lie apart from the gate's other code: a call that returns to them is the program's own.
 */
#include "gate/python_hooks.h"

#include "gate/recorder/objects.h"
#include "gate/recorder/python_stack.h"

#define HOOK __attribute__((section(".hooks"), noinline))
#define ORIGINAL(hook, function) ((__typeof__(function) *)python_state.hooks.originals[hook])

_Static_assert(SPLICED_PYTHON_OFFSET + sizeof(python_state) <= SPLICED_END_OFFSET,
               "the linker's script has left room for it");

/* The linker's script lists them for memtrace. */
#pragma GCC visibility push(hidden)
void *python_malloc(void *context, size_t size);
void *python_calloc(void *context, size_t count, size_t size);
void *python_realloc(void *context, void *block, size_t size);
void python_free(void *context, void *block);
void *python_raw_realloc(void *context, void *block, size_t size);
void python_code_end(void *code);
#pragma GCC visibility pop

/* In exact mode the countdown stays at 0, so nothing is passed over. */
ALWAYS_INLINE bool is_passed_over(size_t size)
{
    struct sampler *sampler = &python_state.hooks.sampler;

    if (SELDOM(size - 1 >= PYTHON_LARGEST_SMALL))
        return true;
    if (SELDOM(sampler->left <= size))
        return false;
    sampler->left -= size;
    return true;
}

ALWAYS_INLINE bool may_be_known(void *block)
{
    return SELDOM(python_state.hooks.is_exact) ||
           SELDOM(samples_may_hold(&python_state.samples, (uintptr_t)block));
}

static void sample(void *block, size_t size)
{
    struct sampler *sampler = &python_state.hooks.sampler;

    if (!gate_state.semaphore || !gate_decide(sampler, size))
        return;
    samples_add(&python_state.samples, (uintptr_t)block, gate_state.settings.epoch);
    sampler_note_sample(sampler, (uintptr_t)block);
    gate_report(GATE_OBJECT_MADE, block, size, sampler->interval);
}

ALWAYS_INLINE void *report_made(void *block, size_t size)
{
    struct unwind_position caller = ARCH_POSITION_IN_CALLER();

    if (block && python_state.hooks.is_exact)
        objects_record_made(block, size, &caller);
    else if (block)
        sample(block, size);
    return block;
}

ALWAYS_INLINE void report_freed(void *block)
{
    const struct sampler *sampler = &python_state.hooks.sampler;

    if (block && python_state.hooks.is_exact)
        objects_record_freed(block);
    else if (block &&
             samples_remove(&python_state.samples, (uintptr_t)block, gate_state.settings.epoch))
        gate_report(GATE_OBJECT_FREED, block, sampler_is_newest(sampler, (uintptr_t)block),
                    gate_state.settings.interval);
}

HOOK static void *malloc_and_report(void *context, size_t size)
{
    return report_made(ORIGINAL(HOOK_MALLOC, python_malloc)(context, size), size);
}

HOOK void *python_malloc(void *context, size_t size)
{
    if (USUALLY(is_passed_over(size)))
        return ORIGINAL(HOOK_MALLOC, python_malloc)(context, size);
    return malloc_and_report(context, size);
}

HOOK static void *calloc_and_report(void *context, size_t count, size_t size)
{
    return report_made(ORIGINAL(HOOK_CALLOC, python_calloc)(context, count, size), count * size);
}

/* The interpreter has checked that the product does not overflow. */
HOOK void *python_calloc(void *context, size_t count, size_t size)
{
    if (USUALLY(is_passed_over(count * size)))
        return ORIGINAL(HOOK_CALLOC, python_calloc)(context, count, size);
    return calloc_and_report(context, count, size);
}

ALWAYS_INLINE void **resized_slot(void *block)
{
    return &python_state.resized[(uintptr_t)block % PYTHON_RESIZED_SLOTS];
}

/* A block of malloc's stays with malloc, however small it becomes. */
HOOK static void *realloc_and_report(void *context, void *block, size_t size, bool may_count)
{
    STORE(*resized_slot(block), block);

    void *result = ORIGINAL(HOOK_REALLOC, python_realloc)(context, block, size);
    if (!result || (block && LOAD(*resized_slot(block)) != block)) {
        /* The sample that was due must not go to the next object. */
        if (may_count)
            python_state.hooks.sampler.left = 0;
        return result;
    }
    report_freed(block);
    return may_count ? report_made(result, size) : result;
}

HOOK void *python_realloc(void *context, void *block, size_t size)
{
    bool may_count = !is_passed_over(size);

    if (USUALLY(!may_count && !may_be_known(block)))
        return ORIGINAL(HOOK_REALLOC, python_realloc)(context, block, size);
    return realloc_and_report(context, block, size, may_count);
}

HOOK void *python_raw_realloc(void *context, void *block, size_t size)
{
    if (block == LOAD(*resized_slot(block)))
        STORE(*resized_slot(block), NULL);
    return ORIGINAL(HOOK_RAW_REALLOC, python_raw_realloc)(context, block, size);
}

HOOK static void report_and_free(void *context, void *block)
{
    report_freed(block);
    ORIGINAL(HOOK_FREE, python_free)(context, block);
}

HOOK void python_free(void *context, void *block)
{
    if (SELDOM(may_be_known(block)))
        report_and_free(context, block);
    else
        ORIGINAL(HOOK_FREE, python_free)(context, block);
}

HOOK void python_code_end(void *code)
{
    python_stack_forget_code((uint64_t)code);
    ORIGINAL(HOOK_CODE_END, python_code_end)(code);
}
