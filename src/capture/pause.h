/*
 * Stops every thread of a process with ptrace, to look at it. No signal is involved, so the kernel
 * resumes the threads if memtrace dies.
 */
#pragma once

#include <stdint.h>

#include "base/vector.h"

struct paused_thread {
    uint32_t tid;
    bool seized; /* by this pause, which also lets it go */
    bool stopped;
    bool gone;
    uint64_t stack_in_use; /* the lowest address */
    uint64_t thread_pointer;
    VECTOR(uint64_t) registers;
};

struct pause {
    VECTOR(struct paused_thread) threads;
    int refusal; /* an errno value, if a thread could not be seized */
};

/* `ptraced` says that the calling thread is the tracer already. Returns whether all have stopped.
 */
bool pause_begin(struct pause *pause, uint32_t pid, bool ptraced, uint64_t patience_ns);
void pause_end(struct pause *pause);

/* For a stopped thread. */
void paused_thread_read_registers(struct paused_thread *thread);
void paused_thread_hide_interruption(const struct paused_thread *thread);
void paused_thread_finish_return(uint32_t tid);
