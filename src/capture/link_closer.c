#include "capture/link_closer.h"

#include <pthread.h>

enum {
    MAX_WORKERS = 256,
    WORKER_STACK_BYTES = 128 * 1024,
};

struct link_closer {
    pthread_mutex_t lock;
    pthread_cond_t idle;
    link_list waiting;
    size_t workers;
};

struct link_closer *link_closer_create(void)
{
    struct link_closer *closer = memory_zeroed(1, sizeof(*closer));

    pthread_mutex_init(&closer->lock, NULL);
    pthread_cond_init(&closer->idle, NULL);
    return closer;
}

/* Called, and returns, with the lock held. */
static void close_waiting(struct link_closer *closer)
{
    while (closer->waiting.count) {
        struct link link = closer->waiting.items[--closer->waiting.count];

        pthread_mutex_unlock(&closer->lock);
        link_close(link);
        pthread_mutex_lock(&closer->lock);
    }
}

static void *work(void *argument)
{
    struct link_closer *closer = argument;

    pthread_mutex_lock(&closer->lock);
    close_waiting(closer);
    if (--closer->workers == 0)
        pthread_cond_broadcast(&closer->idle);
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
        if (closer->workers < MAX_WORKERS &&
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
    while (closer->workers)
        pthread_cond_wait(&closer->idle, &closer->lock);
    pthread_mutex_unlock(&closer->lock);
}

void link_closer_destroy(struct link_closer *closer)
{
    if (!closer)
        return;
    link_closer_wait(closer);
    vector_free(&closer->waiting);
    pthread_cond_destroy(&closer->idle);
    pthread_mutex_destroy(&closer->lock);
    free(closer);
}
