/* The image of a process for as long as a pause keeps it still. */
#pragma once

#include "control/pause.h"
#include "inspect/live_image.h"

/* Fails if the pause is not in effect. Close it with live_image_close. */
struct process_image *paused_image_open(struct pause *pause, uint32_t pid,
                                        const struct code_map *code, bool is_ending,
                                        struct error *error);
/* After reading. Fails with the reason if what was read is worthless. */
bool paused_image_confirm(const struct process_image *image, struct pause *pause,
                          struct error *error);
