/*
 * The stacks of one or two profiles as a tree of function names, from the outermost caller in. It
 * is what a flame graph draws. A zeroed tree is empty.
 */
#pragma once

#include "analysis/diff.h"
#include "analysis/stack_tree.h"

struct call_tree {
    struct stack_tree stacks;
    struct interner labels;
    bool by_process;           /* each process gets a root of its own */
    bool by_module;            /* a frame without a name is labelled without its offset */
    VECTOR(uint64_t) baseline; /* the own weights of a diff's old side */
};

/* Adds the request's process, or all processes if it names none. */
void call_tree_add(struct call_tree *tree, struct folding *folding, struct ranking_request request);
struct call_tree call_tree_of_diff(const struct diff *diff);
void call_tree_free(struct call_tree *tree);

static inline const char *call_tree_label(const struct call_tree *tree, uint32_t label)
{
    return (const char *)interner_entry(&tree->labels, label)->bytes;
}

static inline uint64_t call_tree_baseline(const struct call_tree *tree, uint32_t node)
{
    return node < tree->baseline.count ? tree->baseline.items[node] : 0;
}
