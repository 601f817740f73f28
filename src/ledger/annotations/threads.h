/* What each thread has said through memtrace.h: the scopes that it is in, and its latest batch. */
#pragma once

#include "base/word_map.h"
#include "ledger/annotations/misuses.h"
#include "ledger/heap/journal.h"

enum {
    MAX_SCOPE_DEPTH = 64
};

struct annotated_thread {
    uint64_t key; /* the tid plus one */
    uint64_t depth;
    uint64_t forgotten_depth; /* so many outer scopes have lost their places to deeper ones */
    const char *scopes[MAX_SCOPE_DEPTH];
    uint64_t ignoring_depth; /* the calls of __lsan_disable that are in force */

    /* From its latest allocation in a pool, since the blocks of a batch come as later events */
    const char *pool; /* NULL if that call was refused */
    enum storage storage;
    struct stack_id stack;
};

/* The owner sets the two pointers, and zeroes the rest. */
struct annotated_threads {
    struct journal *journal;
    struct misuses *misuses;
    WORD_MAP(struct annotated_thread) by_tid;
};

/* The innermost scope, or NULL. */
static inline const char *annotated_thread_scope(const struct annotated_thread *thread)
{
    return thread->depth > thread->forgotten_depth
               ? thread->scopes[(thread->depth - 1) % MAX_SCOPE_DEPTH]
               : NULL;
}

const struct annotated_thread *annotated_threads_find(const struct annotated_threads *threads,
                                                      uint32_t tid);
/* Past the limit of threads, all are forgotten. The pointer lasts until the table next changes. */
struct annotated_thread *annotated_threads_obtain(struct annotated_threads *threads, uint32_t tid);

/* `scope` may be NULL. */
void annotated_threads_enter(struct annotated_threads *threads, uint32_t tid, const char *scope);
void annotated_threads_leave(struct annotated_threads *threads, uint32_t tid);
void annotated_threads_end(struct annotated_threads *threads, uint32_t tid);

void annotated_threads_inherit(struct annotated_threads *child,
                               const struct annotated_threads *parent);
/* Forgets all threads but one, which gets a new id. */
void annotated_threads_keep_one(struct annotated_threads *threads, uint32_t old_tid, uint32_t tid);
/* Forgets all threads, which frees the table's memory. */
void annotated_threads_forget(struct annotated_threads *threads);
