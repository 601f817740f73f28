/*
 * What the tracer must know about holds. A source holds a thread by sending it a signal, and notes
 * which one. The tracer swallows that signal, and passes on every other.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct holds {
    /*
     * Removes the note that this signal holds the thread, and returns whether there was one. A
     * signal of 0 matches any.
     */
    bool (*take)(struct holds *holds, uint32_t tid, int signal);
    /* Returns a thread that has a note of this signal, or 0. */
    uint32_t (*find)(struct holds *holds, int signal);
    /*
     * From now on no thread is held by SIGSTOP, which would stop it for good once the tracer is
     * gone.
     */
    void (*forbid_sigstop)(struct holds *holds);
};

/* For where nothing sends such signals. */
extern struct holds holds_none;
