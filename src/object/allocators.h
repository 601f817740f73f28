/* The one table of allocators: how each is recognized, and what its functions do. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "base/vector.h"
#include "wire/probes.h"

/* In place of an action: the function calls one that is probed, and so needs no probe itself. */
#define ONLY_PASSES_ON ((enum wire_action)(WIRE_ANNOTATE + 1))

/* Arguments count from 0, and WIRE_NO_ARGUMENT stands for none. */
struct signature {
    enum wire_action action;
    uint8_t pointer;
    uint8_t size;  /* a release that has one is lenient; see union wire_cookie */
    uint8_t count; /* multiplies the size; of a milestone, which one it is */
};

bool allocator_signature_is_exec(struct signature signature);
/* A bit for each argument that memtrace must see. */
unsigned allocator_argument_mask(struct signature signature);

struct allocator_function {
    const char *symbol; /* NULL ends a list */
    struct signature signature;
};

enum {
    ALLOCATOR_MARKERS = 3,
    ALLOCATOR_LISTS = 4,
    ALLOCATOR_INTERNALS = 6,
};

struct allocator {
    const char *name;   /* NULL for functions that serve no heap */
    const char *prefix; /* of the markers and the functions, or NULL */
    /* A file that defines any of these symbols holds the allocator. */
    const char *markers[ALLOCATOR_MARKERS];
    const struct allocator_function *lists[ALLOCATOR_LISTS];
    /* How to know its own code: by the start of its library's name, or of its symbols. */
    const char *library;
    const char *internals[ALLOCATOR_INTERNALS];
};

extern const struct allocator allocator_table[];
extern const size_t allocator_table_length;

/*
 * Functions that the gate does not wrap, and that no standard one leads to. They keep their probes.
 */
bool allocator_list_is_extension(const struct allocator_function *list);
/* Functions that the gate does not wrap, and whose code the standard ones share. */
bool allocator_name_bypasses_gate(const char *symbol);

/* Functions that keep their probes behind a preloaded gate, and make blocks that it does not know.
 */
bool allocator_name_is_extension(const char *symbol);

/* A function of the same allocator that gives the block of one that may throw, or else NULL. */
struct stand_in_choice {
    const char *names[3]; /* the first that exists is taken */
    bool takes_argument;  /* one of the thrower's comes before the size */
    int argument;
};

struct stand_in_choice allocator_stand_in(const char *thrower);

/* A lasting copy of the name if it is one of C's or C++'s standard heap functions, or else NULL. */
const char *allocator_standard_name(const char *symbol);
/* The list of C++'s. */
const struct allocator_function *allocator_operators(void);

/* Whether a function of this name is probed in some allocator, and gives a block. */
bool allocator_name_allocates(const char *symbol);

/* Whether the code that this function jumps to is used by no others than the allocator's own. */
bool allocator_keeps_body_private(const struct allocator *allocator, const char *symbol);

struct custom_function {
    struct allocator_function function;
    bool optional; /* of the functions behind a prefix, only malloc and free must exist */
};

/* The functions that the user has named. A zeroed one has none. */
struct custom_allocator {
    VECTOR(struct custom_function) functions;
};

/* Adds ROLE=SYMBOL[:POSITION...][,...], or the standard functions behind a prefix. */
bool custom_allocator_parse(struct custom_allocator *custom, const char *text, struct error *error);
void custom_allocator_free(struct custom_allocator *custom);
