/*
 * A short pause in which several bytes of code can be written at once. Only the threads that run
 * are stopped. A thread that sleeps is left alone, since it could not get to that code in the time.
 */
#pragma once

#include "control/pause.h"

/* It starts zeroed. */
struct stillness {
    struct pause_guard *guard;
    struct pause *pause;
};

/* Returns whether no thread is running. If the caller is their tracer, it serves their stops later.
 */
bool stillness_begin(struct stillness *stillness, uint32_t pid);
/* Call it also if that has failed, or was not called. */
void stillness_end(struct stillness *stillness);
