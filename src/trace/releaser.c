#include "trace/releaser.h"

#include "base/clock.h"

enum {
    TURN_MS = 500
};

static void *save_names(void *argument)
{
    struct releaser *releaser = argument;

    VECTOR_FOR_EACH(each, &releaser->idle) {
        if (!releaser->wants_finish)
            symbolizer_save(releaser->symbolizer, each->object, &each->addresses);
    }
    return NULL;
}

static void clear(struct releaser *releaser)
{
    VECTOR_FOR_EACH(each, &releaser->idle)
        vector_free(&each->addresses);
    vector_free(&releaser->idle);
}

static void try_to_release(struct releaser *releaser)
{
    if (pthread_mutex_trylock(releaser->profiling) != 0)
        return;
    if (symbolizer_try_lock(releaser->symbolizer)) {
        VECTOR_FOR_EACH(each, &releaser->idle)
            symbolizer_close_files(releaser->symbolizer, each->object);
        capture_release_objects(releaser->capture, &releaser->idle);
        symbolizer_unlock(releaser->symbolizer);
        clear(releaser);
    }
    pthread_mutex_unlock(releaser->profiling);
}

void releaser_step(struct releaser *releaser)
{
    if (releaser->has_thread && pthread_tryjoin_np(releaser->thread, NULL) != 0)
        return;
    releaser->has_thread = false;
    if (releaser->idle.count) {
        try_to_release(releaser);
    } else if (clock_now_ns() >= releaser->next_turn_ns) {
        releaser->next_turn_ns = clock_now_ns() + TURN_MS * MILLISECOND_NS;
        releaser->idle = capture_find_idle_objects(releaser->capture);
        releaser->has_thread = releaser->idle.count &&
                               pthread_create(&releaser->thread, NULL, save_names, releaser) == 0;
        if (!releaser->has_thread)
            clear(releaser);
    }
}

void releaser_finish(struct releaser *releaser)
{
    releaser->wants_finish = true;
    if (releaser->has_thread)
        pthread_join(releaser->thread, NULL);
    releaser->has_thread = false;
    clear(releaser);
}
