/*
 * Carries out a run's watches. Naming a stack and acting on a match are slow, so a thread of its
 * own does that. Only a match stop is decided at once, while the target's thread waits for it.
 */
#pragma once

#include "capture/capture.h"
#include "object/symbolizer.h"
#include "watch/hook.h"
#include "watch/watch.h"

struct watcher;

struct watcher_options {
    const struct watches *watches;
    struct hook hook;

    /* Called on the watcher's thread. */
    void (*on_line)(void *context, const char *line);
    void *context;
};

/* The thread that a watch has stopped. */
struct match_stop {
    uint32_t pid;
    uint32_t tid;
    char *line;
};

/* What capture_options.awaited_calls must be. */
unsigned watcher_awaited_calls(const struct watches *watches);

struct watcher *watcher_create(const struct watcher_options *options, struct capture *capture,
                               struct symbolizer *symbolizer);
void watcher_destroy(struct watcher *watcher);

/* For the tracing thread. */
void watcher_offer(struct watcher *watcher, const struct process_facts *process,
                   const struct occurrence *occurrence);

/* Waits for the matches that are left, and adds a sentence for each kind that went wrong. */
void watcher_finish(struct watcher *watcher, string_list *complaints);

/* NULL if there is none. */
const struct match_stop *watcher_match_stop(const struct watcher *watcher);
