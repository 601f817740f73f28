/*
 * The BPF side of a pause: it holds a process's threads as they return to user mode, and tells
 * where each of them is. While a guard is open, every system call on the machine takes a little
 * longer.
 */
#pragma once

#include "base/vector.h"
#include "source/uprobes/programs.h"

struct pause_guard;

typedef VECTOR(struct wire_thread) thread_survey;

/* Takes some milliseconds, and holds nothing yet. Sets errno if it fails. */
struct pause_guard *pause_guard_open(struct programs *programs);
void pause_guard_close(struct pause_guard *guard);

/* Names the process that the calls below are about. */
void pause_guard_choose(struct pause_guard *guard, uint32_t pid, bool has_glibc);
/* Replaces the list. Sets errno if it fails. */
bool pause_guard_survey(struct pause_guard *guard, thread_survey *threads);

/* Holds the threads of the latest survey's process, which the caller must have seized. */
void pause_guard_arm(struct pause_guard *guard, const thread_survey *threads);
/* Also catches this thread if it makes no system call. Returns false if that is not possible. */
bool pause_guard_add_timer(struct pause_guard *guard, uint32_t tid);
void pause_guard_disarm(struct pause_guard *guard);

/* Goes up whenever a thread gets back to user mode without being held. */
uint32_t pause_guard_escapes(const struct pause_guard *guard);
