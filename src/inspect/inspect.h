/*
 * inspect/ reads a process image, and works out what a scan of it starts from. The image is of a
 * live process, or comes from a core file through core_image.h.
 *
 * image.h is the interface, and live_image.h fills it in for a paused process. roots.h makes a
 * scan's plan from any image, with the help of stack_survey.h, stack_origin.h, control_blocks.h and
 * side_stacks.h.
 */
#pragma once

#include "inspect/image.h"
#include "inspect/side_stacks.h"

/* An image, with what only a trace can know about the process. No member is NULL. */
struct inspection {
    struct process_image *image;
    const struct side_stacks *side_stacks;
    const address_list *fork_locals; /* what the thread that forked this process held then */
};
