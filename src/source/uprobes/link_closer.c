#include "source/uprobes/link_closer.h"

#include <pthread.h>

enum {
    MAX_WORKERS = 256,
    LINGER_SECONDS = 1, /* a run of short processes would else start a thread for each link */
    WORKER_STACK_BYTES = 128 * 1024,
};

struct link_closer {
    pthread_mutex_t lock;
    pthread_cond_t has_work;
    pthread_cond_t changed;
    link_list waiting;
    size_t workers;
    size_t closing;
    bool ending;
};

struct link_closer *link_closer_create(void)
{
    struct link_closer *closer = memory_zeroed(1, sizeof(*closer));

    pthread_mutex_init(&closer->lock, NULL);
    pthread_cond_init(&closer->has_work, NULL);
    pthread_cond_init(&closer->changed, NULL);
    return closer;
}

/* Called, and returns, with the lock held. */
static void close_waiting(struct link_closer *closer)
{
    while (closer->waiting.count) {
        struct link link = closer->waiting.items[--closer->waiting.count];

        closer->closing++;
        pthread_mutex_unlock(&closer->lock);
        link_close(link);
        pthread_mutex_lock(&closer->lock);
        if (--closer->closing == 0)
            pthread_cond_broadcast(&closer->changed);
    }
}

static void *work(void *argument)
{
    struct link_closer *closer = argument;
    struct timespec deadline;
    bool idle = false;

    pthread_mutex_lock(&closer->lock);
    for (close_waiting(closer); !idle && !closer->ending; close_waiting(closer)) {
        clock_gettime(CLOCK_MONOTONIC, &deadline);
        deadline.tv_sec += LINGER_SECONDS;
        idle = pthread_cond_clockwait(&closer->has_work, &closer->lock, CLOCK_MONOTONIC,
                                      &deadline) != 0;
    }
    if (--closer->workers == 0)
        pthread_cond_broadcast(&closer->changed);
    pthread_mutex_unlock(&closer->lock);
    return NULL;
}

void link_closer_add(struct link_closer *closer, link_list *links)
{
    pthread_attr_t attributes;
    pthread_t thread;

    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&attributes, WORKER_STACK_BYTES);
    pthread_mutex_lock(&closer->lock);
    VECTOR_FOR_EACH(link, links) {
        vector_push(&closer->waiting, *link);
        if (closer->workers >= closer->closing + closer->waiting.count)
            pthread_cond_signal(&closer->has_work);
        else if (closer->workers < MAX_WORKERS &&
                 pthread_create(&thread, &attributes, work, closer) == 0)
            closer->workers++;
    }
    pthread_mutex_unlock(&closer->lock);
    pthread_attr_destroy(&attributes);
    vector_free(links);
}

void link_closer_wait(struct link_closer *closer)
{
    pthread_mutex_lock(&closer->lock);
    close_waiting(closer);
    while (closer->closing)
        pthread_cond_wait(&closer->changed, &closer->lock);
    pthread_mutex_unlock(&closer->lock);
}

void link_closer_destroy(struct link_closer *closer)
{
    if (!closer)
        return;
    pthread_mutex_lock(&closer->lock);
    closer->ending = true;
    pthread_cond_broadcast(&closer->has_work);
    close_waiting(closer);
    while (closer->workers)
        pthread_cond_wait(&closer->changed, &closer->lock);
    pthread_mutex_unlock(&closer->lock);
    vector_free(&closer->waiting);
    pthread_cond_destroy(&closer->has_work);
    pthread_cond_destroy(&closer->changed);
    pthread_mutex_destroy(&closer->lock);
    free(closer);
}
