/*
 * A correct program, but for one leak in each of its threads. It takes the paths on which
 * memtrace must know how glibc works inside: a thread's first and last free, and its kept stack.
 */
#include <malloc.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "trial/trial.h"

static pthread_barrier_t all_running;
static void *volatile kept;

static void use_each_function(void)
{
    void *block = NULL;

    free(malloc(10));
    free(calloc(3, 100));
    free(memalign(64, 100));
    free(aligned_alloc(64, 128));
    free(valloc(10));
    free(pvalloc(10));
    free(strdup("text"));
    if (posix_memalign(&block, 64, 10) != 0)
        abort();
    for (size_t size = 100; size < 2 << 20; size *= 8) {
        block = realloc(block, size);
        if (!block)
            abort();
    }
    free(block);
}

/* The pointer stays behind on the stack, where no later call reaches. */
__attribute__((noinline)) static void lose_block(void)
{
    void *volatile far_down[4096];

    far_down[0] = malloc(TRIAL_LOST_BYTES_PER_THREAD);
    (void)far_down;
} /* NOLINT(clang-analyzer-unix.Malloc) */

static void *work(void *handed_over)
{
    free(handed_over);
    use_each_function();
    lose_block();
    use_each_function();
    pthread_barrier_wait(&all_running);
    return NULL;
}

int main(void)
{
    pthread_t threads[TRIAL_THREADS];
    pthread_attr_t attributes;

    use_each_function();
    kept = malloc(100);
    pthread_barrier_init(&all_running, NULL, TRIAL_THREADS);
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, TRIAL_STACK_BYTES);
    for (int i = 0; i < TRIAL_THREADS; i++) {
        if (pthread_create(&threads[i], &attributes, work, malloc(100)) != 0)
            abort();
    }
    for (int i = 0; i < TRIAL_THREADS; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
