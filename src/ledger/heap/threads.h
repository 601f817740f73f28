/* What the heap's handlers remember of each thread between its events. A zeroed table is empty. */
#pragma once

#include "base/word_map.h"
#include "ledger/heap/journal.h"

/* A realloc or mremap that has not returned yet. */
struct open_resize {
    uint64_t address; /* 0 if there is none */
    uint64_t size;
    uint64_t id; /* realloc: of the old block. mremap: of the newest mapping so far. */
    struct stack_id stack;
    struct labels_id tags; /* which the new block keeps */
    union heap_call call;
    uint32_t era;         /* realloc: the block table's era when the call began */
    uint32_t gaps;        /* the journal's count of gaps when the call began */
    enum storage storage; /* mremap: of the old mapping */
};

struct heap_thread {
    uint64_t key; /* the tid plus one */
    /* The block that it allocated last */
    uint64_t newest_address;
    uint64_t newest_id;
    struct open_resize realloc;
    struct open_resize remap;
};

struct heap_threads {
    WORD_MAP(struct heap_thread) by_tid;
    struct heap_thread *recent; /* the slot of the last that was found, or NULL */
};

/* Past the limit of threads, all are forgotten. The pointer lasts until the next call. */
struct heap_thread *heap_threads_obtain(struct heap_threads *threads, struct journal *journal,
                                        uint32_t tid);
void heap_threads_remove(struct heap_threads *threads, struct journal *journal, uint32_t tid);
bool heap_threads_are_in_realloc(const struct heap_threads *threads);
void heap_threads_free(struct heap_threads *threads);

/*
 * Clears an open call and returns it. After a drop, the end that has come may belong to a later
 * call, so the result then has neither stack nor tags.
 */
static inline struct open_resize open_resize_end(struct open_resize *open,
                                                 const struct journal *journal)
{
    struct open_resize begun = *open;

    *open = (struct open_resize){0};
    if (begun.gaps != journal->gaps)
        begun.stack.value = begun.tags.value = begun.call.bits = 0;
    return begun;
}

/* This spares the next allocation a look for its thread's newest block, which has often just gone.
 */
static inline void heap_threads_note_closed(struct heap_threads *threads, uint64_t address)
{
    if (threads->recent && threads->recent->newest_address == address)
        threads->recent->newest_address = 0;
}
