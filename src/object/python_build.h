/* What one file holds of CPython. All of it is found by exported symbols, so it may be stripped. */
#pragma once

#include "object/python_versions.h"

enum python_domain {
    PYTHON_RAW,
    PYTHON_MEMORY,
    PYTHON_OBJECTS,
    PYTHON_DOMAINS,
};

enum {
    PYTHON_EVALUATOR_PARTS = 4
};

/* Addresses are the file's own. */
struct python_build {
    /* A program that only uses these two variables can have them too, as copies that count. */
    uint64_t runtime;
    uint64_t code_type;

    bool is_interpreter;
    char obstacle[48]; /* what it is, if memtrace cannot read its frames: "Python 3.8" */
    unsigned minor;
    struct python_version version;
    /* These may lie inside `runtime`. A table of an allocator's functions is 0 if not found. */
    uint64_t key;
    uint64_t tables[PYTHON_DOMAINS];
    /* The function that runs Python code. A compiler may have moved parts of it elsewhere. */
    struct span evaluator[PYTHON_EVALUATOR_PARTS];
    struct span runtime_extent;
};

enum python_role {
    PYTHON_ELSEWHERE,
    PYTHON_IN_INTERPRETER,
    PYTHON_IN_EVALUATOR,
};

struct definitions;

void python_build_want(struct definitions *definitions);
/* Call it once the definitions have been read. */
void python_build_read(struct python_build *build, const struct object *object,
                       const struct definitions *definitions);
enum python_role python_build_role(const struct python_build *build, uint64_t address);
