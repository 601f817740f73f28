/*
 * C++'s new and delete. A runtime's own call malloc and free, or a replacement in the program, so
 * the gate passes those on. An allocator's own would bypass the gate, so it does their work; only a
 * failure goes to the original, which calls the new handler and throws.
 */
#include <stdlib.h>

#include "gate/gate.h"

/* Also where the C++ runtime is too old to have this form. */
#define DOES_THE_WORK(name) (!(NEXT_ADDRESS(name) ?: next_find(NEXT_##name)) || next_owns_operators)

#define NEW(name, allocate, arguments, ...)                                                        \
    EXPORTED void *name(__VA_ARGS__);                                                              \
    void *name(__VA_ARGS__)                                                                        \
    {                                                                                              \
        void *block = DOES_THE_WORK(name) ? (allocate) : NULL;                                     \
                                                                                                   \
        if (!block && !NEXT_ADDRESS(name))                                                         \
            abort();                                                                               \
        return block ? block : NEXT(name) arguments;                                               \
    }

#define DELETE(name, arguments, ...)                                                               \
    EXPORTED void name(__VA_ARGS__);                                                               \
    void name(__VA_ARGS__)                                                                         \
    {                                                                                              \
        if (DOES_THE_WORK(name))                                                                   \
            gate_free(block);                                                                      \
        else                                                                                       \
            NEXT(name) arguments;                                                                  \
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
