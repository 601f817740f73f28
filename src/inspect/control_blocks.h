/*
 * Finds threads' stacks by their control blocks. glibc and musl put a thread's control block near
 * the top of its stack, and note the stack's start and size in it.
 */
#pragma once

#include "inspect/image.h"

struct thread_stack {
    struct span span; /* with its guard; empty if there is none */
    uint64_t control;
};

struct span control_block_stack(const struct process_image *image, uint64_t control);
/* A stack of glibc's that has its control block in this page, whether or not its thread runs. */
struct thread_stack control_block_find_in(const struct process_image *image, uint64_t page);
/* And one that ends at `top`. */
struct thread_stack control_block_find_below(const struct process_image *image, uint64_t top);
