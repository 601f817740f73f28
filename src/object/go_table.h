/*
 * The table in which a Go program lists its functions for its own tracebacks, from Go 1.18 on.
 * Stripping leaves it in place.
 */
#pragma once

#include "arch/unwind.h"
#include "object/object.h"

/* A zeroed one is empty. The members are addresses, apart from the counts. */
struct go_table {
    struct span code;
    uint64_t text; /* from which the functions' addresses count */
    uint64_t function_count;
    uint64_t names;
    uint64_t units;
    uint64_t files;
    uint64_t values;
    uint64_t functions;
    uint64_t record_bytes;
    uint64_t c_call; /* runtime.asmcgocall, or 0 */
};

enum {
    GO_NAME_SIZE = 512
};

struct go_place {
    char function[GO_NAME_SIZE];
    char file[GO_NAME_SIZE]; /* empty if it is unknown */
    uint32_t line;           /* 0 inside a call that was inlined */
};

struct go_table go_table_find(const struct object *object);
/* Returns false if no Go function is at the address. */
bool go_table_describe(const struct object *object, const struct go_table *table, uint64_t address,
                       struct go_place *place);
/* For an address in the table's `code`. The rule has no frame id. */
union unwind_rule go_table_rule(const struct object *object, const struct go_table *table,
                                uint64_t address);
/* Whether a Go program has C code as well, its own or a library's. */
bool go_table_links_c(const struct object *object);
