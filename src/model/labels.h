/* The names that a program gives its blocks. Equal names are the same pointer; NULL is no name. */
#pragma once

enum label {
    LABEL_POOL,
    LABEL_SCOPE,
    LABEL_ORIGIN,
    LABEL_TYPE,
    LABEL_COUNT,
};

/* The pool of the blocks of Python's own allocator. */
#define OBJECTS_POOL "python"

struct labels {
    const char *of[LABEL_COUNT];
};

static const char *const label_names[LABEL_COUNT] = {"pool", "scope", "origin", "type"};
