#include "ledger/annotations/threads.h"

#include <sys/param.h>

const struct annotated_thread *annotated_threads_find(const struct annotated_threads *threads,
                                                      uint32_t tid)
{
    return word_map_find(&threads->by_tid, (uint64_t)tid + 1);
}

struct annotated_thread *annotated_threads_obtain(struct annotated_threads *threads, uint32_t tid)
{
    if (word_map_count(&threads->by_tid) > threads->journal->group->limits.threads) {
        threads->journal->reached[LIMIT_THREADS] = true;
        annotated_threads_forget(threads);
    }
    return word_map_obtain(&threads->by_tid, (uint64_t)tid + 1);
}

void annotated_threads_enter(struct annotated_threads *threads, uint32_t tid, const char *scope)
{
    struct annotated_thread *thread = annotated_threads_obtain(threads, tid);

    thread->scopes[thread->depth++ % MAX_SCOPE_DEPTH] = scope;
    if (thread->depth - thread->forgotten_depth > MAX_SCOPE_DEPTH) {
        thread->forgotten_depth++;
        threads->misuses->counts[MISUSE_DEEP_SCOPE]++;
    }
}

void annotated_threads_leave(struct annotated_threads *threads, uint32_t tid)
{
    struct annotated_thread *thread = annotated_threads_obtain(threads, tid);

    if (thread->depth)
        thread->depth--;
    else
        threads->misuses->counts[MISUSE_STRAY_LEAVE] += threads->journal->seen_all;
    thread->forgotten_depth = MIN(thread->forgotten_depth, thread->depth);
}

void annotated_threads_end(struct annotated_threads *threads, uint32_t tid)
{
    struct annotated_thread *thread = annotated_threads_obtain(threads, tid);

    threads->misuses->counts[MISUSE_OPEN_SCOPE] += thread->depth > 0;
    word_map_remove(&threads->by_tid, thread);
}

void annotated_threads_inherit(struct annotated_threads *child,
                               const struct annotated_threads *parent)
{
    child->by_tid = word_map_copy(&parent->by_tid);
}

void annotated_threads_keep_one(struct annotated_threads *threads, uint32_t old_tid, uint32_t tid)
{
    struct annotated_thread kept = *annotated_threads_obtain(threads, old_tid);

    annotated_threads_forget(threads);
    kept.key = (uint64_t)tid + 1;
    *annotated_threads_obtain(threads, tid) = kept;
}

void annotated_threads_forget(struct annotated_threads *threads)
{
    word_map_free(&threads->by_tid);
}
