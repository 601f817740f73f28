/*
 * Finds threads' stacks by their control blocks. glibc and musl put a thread's control block at the
 * top of its stack, and note the stack's start and size in it.
 */
#pragma once

#include "inspect/image.h"

struct thread_stack {
    struct span span; /* with its guard; empty if there is none */
    uint64_t control;
};

struct span control_block_stack(const struct process_image *image, uint64_t control);
/* The stack of glibc's that ends at `top` and starts on a page, whether or not its thread runs. */
struct thread_stack control_block_find_below(const struct process_image *image, uint64_t top);
