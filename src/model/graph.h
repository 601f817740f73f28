/* The blocks of one process and the pointers between them, as a scan found them. */
#pragma once

#include "model/figures.h"
#include "model/listed_block.h"

enum root_kind {
    ROOT_GLOBAL,
    ROOT_STACK,
    ROOT_THREAD_LOCAL,
    ROOT_REGISTER,
    ROOT_EPOLL,
    ROOT_MAPPING,
    ROOT_OLDER,  /* memory from before the attach */
    ROOT_KERNEL, /* a signal stack, or a timer's value */
    ROOT_KIND_COUNT,
};

enum pointer_kind {
    POINTER_START,
    POINTER_SECOND_WORD, /* as good as the start if the first word is an array's length */
    POINTER_INTERIOR,
    POINTER_DISGUISED, /* with tag bits, at an odd offset, or just past the end: it may be none */
};

struct edge {
    uint32_t target : 30;
    uint32_t kind : 2;
};

struct root_edge {
    uint64_t address; /* of the pointer, or 0 if it is not in memory */
    struct edge edge;
    uint32_t kind : 4;
    uint32_t tid : 28;
};

struct block_marks {
    uint8_t verdict : 3; /* an enum reachability */
    uint8_t visited : 1;
    uint8_t has_length : 1;
    uint8_t is_deferred : 1; /* a reachable block points into its middle */
    uint8_t is_ignored : 1;  /* it is leaked on purpose */
};

struct heap_graph {
    block_list blocks;     /* in order of address */
    uint32_t *first_edges; /* one for each block, and one more */
    VECTOR(struct edge) edges;
    VECTOR(struct root_edge) roots;
    struct block_marks *marks;
    uint32_t *types; /* for each block, an index into the scan's types plus one; may be NULL */
    /* Only for a heap snapshot. They are in order of address, and outer ones come first. */
    any_block_list pool_blocks;
    _Atomic size_t other_owners; /* besides the scan that made it */
};

extern const char *const root_kind_names[ROOT_KIND_COUNT];

/* Counts one more owner, and returns the graph. From then on nobody may change it. */
struct heap_graph *heap_graph_share(struct heap_graph *graph);
/* Gives up one owner's share, on any thread. The last owner frees the graph. */
void heap_graph_destroy(struct heap_graph *graph);
