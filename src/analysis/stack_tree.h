/* Merges paths of labels that share a beginning. A zeroed tree is empty. */
#pragma once

#include "base/vector.h"
#include "base/word_map.h"

/* Node 0 is the root, and a node comes after its parent. */
struct stack_node {
    uint32_t parent;
    uint32_t label;
    uint32_t first_child; /* 0 if none; these two are set by stack_tree_finish */
    uint32_t next_sibling;
    uint32_t stacks; /* that end here; once finished, or below */
    uint64_t own_weight;
    uint64_t weight; /* once finished: with all below */
};

typedef VECTOR(uint32_t) label_path;

struct stack_tree {
    VECTOR(struct stack_node) nodes;
    WORD_MAP(struct stack_tree_child) children;
    label_path last_nodes;
};

/* Returns the node where the path ends. */
uint32_t stack_tree_add(struct stack_tree *tree, const label_path *path, uint64_t weight);
/* Sums the weights, and links each node's children, heaviest first. */
void stack_tree_finish(struct stack_tree *tree);
/* Replaces `path` with the labels that lead to a node. */
void stack_tree_path(const struct stack_tree *tree, uint32_t node, label_path *path);
void stack_tree_free(struct stack_tree *tree);
