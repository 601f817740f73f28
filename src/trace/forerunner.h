/*
 * Opens the debug files of the objects that stacks have led to, while a command still runs. That
 * takes as long as a short command itself, and would otherwise hold up the report.
 */
#pragma once

#include <pthread.h>

#include "base/word_map.h"
#include "object/symbolizer.h"
#include "stack/stack_store.h"

/* The caller sets `symbolizer`, and zeroes the rest. */
struct forerunner {
    struct symbolizer *symbolizer;
    size_t seen_frames;
    word_set seen_objects;
    VECTOR(const struct object *) objects; /* that the thread has been given */
    pthread_t thread;
    bool has_thread;
};

/* For the tracing thread. It never waits. No object may be closed while it returns true. */
bool forerunner_step(struct forerunner *forerunner, const frame_list *frames);
void forerunner_finish(struct forerunner *forerunner);
