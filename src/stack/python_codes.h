/*
 * The code objects that the walkers in one process have described, by their keys. All that they
 * send is untrusted. See wire/python.h.
 */
#pragma once

#include "stack/stack_store.h"
#include "wire/python.h"

struct python_codes;

/* A Python frame as memtrace keeps it. */
struct python_call {
    uint32_t frame : 31; /* its id, or 0 for one that is not shown */
    uint32_t is_entry : 1;
};

struct python_codes *python_codes_create(struct stack_store *stacks, unsigned minor);
void python_codes_destroy(struct python_codes *codes);

/* `sender` tells apart the descriptions that are under way at once. It must not be 0. */
void python_codes_begin(struct python_codes *codes, uint64_t sender,
                        const struct python_code *head);
void python_codes_continue(struct python_codes *codes, uint64_t sender, const void *bytes,
                           size_t size);

/* A frame whose code has not been described gets no name. */
struct python_call python_codes_resolve(struct python_codes *codes, union python_frame frame);
