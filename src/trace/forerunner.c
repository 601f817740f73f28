#include "trace/forerunner.h"

#include "base/budget.h"

enum {
    MAX_OBJECTS = 16, /* a run that has more is long enough not to care */
    SPARE_BYTES = 512 << 20,
};

static void *open_files(void *argument)
{
    struct forerunner *forerunner = argument;

    VECTOR_FOR_EACH(object, &forerunner->objects) {
        if (budget_has_room(SPARE_BYTES))
            symbolizer_open_files(forerunner->symbolizer, *object);
    }
    return NULL;
}

bool forerunner_step(struct forerunner *forerunner, const frame_list *frames)
{
    if (forerunner->has_thread && pthread_tryjoin_np(forerunner->thread, NULL) != 0)
        return true;
    forerunner->objects.count = 0;
    while (forerunner->seen_frames < frames->count &&
           word_map_count(&forerunner->seen_objects) < MAX_OBJECTS) {
        const struct object *object = frames->items[forerunner->seen_frames++].object;

        if (object && object->descriptor >= 0 &&
            !word_map_find(&forerunner->seen_objects, (uintptr_t)object)) {
            word_map_obtain(&forerunner->seen_objects, (uintptr_t)object);
            vector_push(&forerunner->objects, object);
        }
    }
    return forerunner->has_thread =
               forerunner->objects.count &&
               pthread_create(&forerunner->thread, NULL, open_files, forerunner) == 0;
}

void forerunner_finish(struct forerunner *forerunner)
{
    if (forerunner->has_thread)
        pthread_join(forerunner->thread, NULL);
    forerunner->has_thread = false;
    vector_free(&forerunner->objects);
    word_map_free(&forerunner->seen_objects);
}
