/*
 * gate/recorder/ writes a process's calls, with their stacks, to the buffer of wire/buffer.h.
 *
 * It may be entered at any moment: in a signal handler that has interrupted it, on a tiny stack, in
 * a child of vfork. So it takes no lock, and a thread that never comes back harms no other.
 *
 * Its parts, each of which uses only those above it:
 *
 * system.h     the few system calls, and whether memtrace is still there
 * lanes.h      what a thread keeps between calls
 * open_calls.h the calls that it is inside
 * writer.h     chunks and records
 * plain_walk.h the walk that most calls take
 * python_stack.h the Python frames of a call
 * stacks.h     any other walk, and copies for memtrace where a rule is missing
 * clearing.h   wipes stale pointers from a new block
 * reports.h    annotations, milestones and the loader's list
 * samples.c    takes the sampler's reports where there is no BPF
 * timing.h     what a pass costs
 * objects.h    the calls of Python's own allocator
 * leak_requests.c the stand-ins for LeakSanitizer's functions
 * calls.c      the heap's and the mapping calls, and the functions below
 */
#pragma once

#include "gate/awaited.h"

#pragma GCC visibility push(hidden)

/* See spliced_enter and spliced_leave.  */
unsigned recorder_enter(uint64_t *words, const struct spliced_site *site);
unsigned recorder_leave(uint64_t *words, struct awaited_call *call);

#pragma GCC visibility pop
