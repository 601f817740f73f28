/* Pauses a process that is not traced, for as long as it takes to read its memory once. */
#pragma once

#include "control/pause.h"
#include "inspect/image.h"
#include "source/source.h"

struct lone_pause {
    source_opener *open_source;   /* only its holds and its guard are used */
    struct pause_request request; /* without those two */
    const struct code_map *code;
    /* It is called again if a thread has run meanwhile. Unless the pause succeeds, it read in vain.
     */
    void (*read)(void *context, struct process_image *image);
    void *context;

    uint64_t paused_ns; /* a result */
};

bool lone_pause_run(struct lone_pause *pause, struct error *error);
