/*
 * C++'s new and delete. An allocator's own would bypass the gate, and a runtime's would come
 * through it twice, so the gate does their work. Only a failure goes to the original, which calls
 * the new handler and throws. Where the program has replaced any operator, they are all passed on.
 */
#include <stdlib.h>

#include "gate/preloaded.h"

/* Also where the C++ runtime is too old to have this form. */
#define DOES_THE_WORK(name) find_and_decide(NEXT_##name)

static bool find_and_decide(enum next_function function)
{
    return !(next_functions[function] ?: next_find(function)) || next_operators_are_plain;
}

/* The rest is kept apart, so that the usual call needs no frame of its own. */
#define NEW(name, allocate, arguments, ...)                                                        \
    EXPORTED void *name(__VA_ARGS__);                                                              \
    RARELY static void *pass_on##name(__VA_ARGS__)                                                 \
    {                                                                                              \
        void *block = !next_operators_are_plain && DOES_THE_WORK(name) ? (allocate) : NULL;        \
                                                                                                   \
        if (!block && !NEXT(name))                                                                 \
            abort();                                                                               \
        return block ? block : NEXT(name) arguments;                                               \
    }                                                                                              \
    HOT void *name(__VA_ARGS__)                                                                    \
    {                                                                                              \
        void *block = LIKELY(next_operators_are_plain) ? (allocate) : NULL;                        \
                                                                                                   \
        return LIKELY(block) ? block : pass_on##name arguments;                                    \
    }

#define DELETE(name, arguments, ...)                                                               \
    EXPORTED void name(__VA_ARGS__);                                                               \
    RARELY static void pass_on##name(__VA_ARGS__)                                                  \
    {                                                                                              \
        if (DOES_THE_WORK(name))                                                                   \
            gate_free(block);                                                                      \
        else                                                                                       \
            NEXT(name) arguments;                                                                  \
    }                                                                                              \
    HOT void name(__VA_ARGS__)                                                                     \
    {                                                                                              \
        if (LIKELY(next_operators_are_plain))                                                      \
            gate_free(block);                                                                      \
        else                                                                                       \
            pass_on##name arguments;                                                               \
    }

/* Each comes for an object and for an array. */
#define BOTH_NEW(suffix, ...) NEW(_Znw##suffix, __VA_ARGS__) NEW(_Zna##suffix, __VA_ARGS__)
#define BOTH_DELETE(suffix, ...) DELETE(_Zdl##suffix, __VA_ARGS__) DELETE(_Zda##suffix, __VA_ARGS__)

BOTH_NEW(m, gate_malloc(size), (size), size_t size)
BOTH_NEW(mRKSt9nothrow_t, gate_malloc(size), (size, tag), size_t size, const void *tag)
BOTH_NEW(mSt11align_val_t, gate_memalign(align, size), (size, align), size_t size, size_t align)
BOTH_NEW(mSt11align_val_tRKSt9nothrow_t, gate_memalign(align, size), (size, align, tag),
         size_t size, size_t align, const void *tag)

BOTH_DELETE(Pv, (block), void *block)
BOTH_DELETE(Pvm, (block, size), void *block, size_t size)
BOTH_DELETE(PvRKSt9nothrow_t, (block, tag), void *block, const void *tag)
BOTH_DELETE(PvSt11align_val_t, (block, align), void *block, size_t align)
BOTH_DELETE(PvmSt11align_val_t, (block, size, align), void *block, size_t size, size_t align)
BOTH_DELETE(PvSt11align_val_tRKSt9nothrow_t, (block, align, tag), void *block, size_t align,
            const void *tag)
