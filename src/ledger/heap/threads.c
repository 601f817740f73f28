#include "ledger/heap/threads.h"

struct heap_thread *heap_threads_obtain(struct heap_threads *threads, struct journal *journal,
                                        uint32_t tid)
{
    if (threads->recent && threads->recent->key == (uint64_t)tid + 1)
        return threads->recent;
    if (word_map_count(&threads->by_tid) > journal->group->limits.threads) {
        journal->reached[LIMIT_THREADS] = true;
        word_map_free(&threads->by_tid);
    }
    return threads->recent = word_map_obtain(&threads->by_tid, (uint64_t)tid + 1);
}

void heap_threads_remove(struct heap_threads *threads, struct journal *journal, uint32_t tid)
{
    struct heap_thread *thread = heap_threads_obtain(threads, journal, tid);

    word_map_remove(&threads->by_tid, thread);
}

bool heap_threads_are_in_realloc(const struct heap_threads *threads)
{
    WORD_MAP_FOR_EACH(thread, &threads->by_tid) {
        if (thread->realloc.address)
            return true;
    }
    return false;
}

void heap_threads_free(struct heap_threads *threads)
{
    word_map_free(&threads->by_tid);
    threads->recent = NULL;
}
