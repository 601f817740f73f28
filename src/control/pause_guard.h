/*
 * What a pause needs from inside the kernel, and a source provides. The guard holds a process's
 * threads as they return to user mode, and tells where each of them is. While a guard is open,
 * every system call on the machine takes a little longer.
 */
#pragma once

#include <stdint.h>

#include "base/vector.h"
#include "wire/pause.h"

typedef VECTOR(struct wire_thread) thread_survey;

struct pause_guard {
    /* Names the process that the calls below are about. */
    void (*choose)(struct pause_guard *guard, uint32_t pid, bool has_glibc);
    /*
     * Replaces the list with the process's threads as they are now. Returns false if they cannot be
     * listed.
     */
    bool (*survey)(struct pause_guard *guard, thread_survey *threads);
    /* Begins to hold the threads of a survey, which the caller must have seized. */
    void (*arm)(struct pause_guard *guard, const thread_survey *threads);
    /* Also catches this thread if it makes no system call. Returns whether that is possible. */
    bool (*add_timer)(struct pause_guard *guard, uint32_t tid);
    void (*disarm)(struct pause_guard *guard);
    /* Goes up whenever a thread gets back to user mode without being held. */
    uint32_t (*escapes)(const struct pause_guard *guard);
    void (*close)(struct pause_guard *guard);
    bool cannot_hold; /* it only tells where the threads are; see control/proc_guard.h */
};

static inline void pause_guard_close(struct pause_guard *guard)
{
    if (guard)
        guard->close(guard);
}
