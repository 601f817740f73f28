/*
 * memtrace's mapping of a buffer, and a thread that goes with it. The buffer has that thread's id
 * in a robust futex, which the kernel marks when the thread dies, so one load tells the gate
 * whether it is still read. The thread also waits for the gate's bell, which epoll cannot do.
 */
#pragma once

#include "base/error.h"
#include "wire/buffer.h"

struct keeper;

/* The file must have `bytes`, and be sealed against shrinking. A ring writes to the eventfd `bell`.
 */
struct keeper *keeper_start(int file, uint64_t bytes, int bell, struct error *error);
struct buffer *keeper_buffer(const struct keeper *keeper);
/* Gives the buffer's memory back, and leaves it all zeros but for the keeper's id, which it
 * returns. */
uint32_t keeper_wipe(struct keeper *keeper);
/* Gives the memory back too. */
void keeper_stop(struct keeper *keeper);
