#include "analysis/stack_tree.h"

struct child {
    uint64_t key;
    uint64_t node;
};

static void add_root(struct stack_tree *tree)
{
    if (!tree->nodes.count)
        vector_push(&tree->nodes, (struct stack_node){0});
}

static uint32_t child_of(struct stack_tree *tree, uint32_t parent, uint32_t label)
{
    struct child *child =
        word_map_obtain(&tree->children, sizeof(*child), (uint64_t)(parent + 1) << 32 | label);

    if (!child->node) {
        child->node = tree->nodes.count;
        vector_push(&tree->nodes, (struct stack_node){.parent = parent, .label = label});
    }
    return (uint32_t)child->node;
}

/* Sites that follow each other share most of their callers, so the last path saves look-ups. */
uint32_t stack_tree_add(struct stack_tree *tree, const label_path *path, uint64_t weight)
{
    label_path *last = &tree->last_nodes;
    uint32_t node = 0;
    size_t depth = 0;

    add_root(tree);
    while (depth < path->count && depth < last->count &&
           tree->nodes.items[last->items[depth]].label == path->items[depth])
        node = last->items[depth++];
    for (last->count = depth; depth < path->count; depth++)
        node = vector_push(last, child_of(tree, node, path->items[depth]));
    tree->nodes.items[node].own_weight += weight;
    tree->nodes.items[node].stacks++;
    return node;
}

static int compare_nodes(const void *left, const void *right, void *context)
{
    const struct stack_node *nodes = context;
    uint32_t a = *(const uint32_t *)left;
    uint32_t b = *(const uint32_t *)right;

    return ORDER(nodes[a].weight, nodes[b].weight) ?: ORDER(b, a);
}

void stack_tree_finish(struct stack_tree *tree)
{
    add_root(tree);

    struct stack_node *nodes = tree->nodes.items;
    size_t count = tree->nodes.count - 1;
    AUTO_FREE uint32_t *lightest_first = memory_zeroed(count, sizeof(uint32_t));

    word_map_free(&tree->children);
    for (size_t i = count; i > 0; i--) {
        nodes[i].weight += nodes[i].own_weight;
        nodes[nodes[i].parent].weight += nodes[i].weight;
        nodes[nodes[i].parent].stacks += nodes[i].stacks;
        lightest_first[i - 1] = (uint32_t)i;
    }
    nodes[0].weight += nodes[0].own_weight;
    qsort_r(lightest_first, count, sizeof(uint32_t), compare_nodes, nodes);
    for (size_t i = 0; i < count; i++) {
        struct stack_node *node = &nodes[lightest_first[i]];

        node->next_sibling = nodes[node->parent].first_child;
        nodes[node->parent].first_child = lightest_first[i];
    }
}

void stack_tree_path(const struct stack_tree *tree, uint32_t node, label_path *path)
{
    size_t depth = 0;

    for (uint32_t at = node; at; at = tree->nodes.items[at].parent)
        depth++;
    vector_reserve(path, depth);
    path->count = depth;
    for (; depth; node = tree->nodes.items[node].parent)
        path->items[--depth] = tree->nodes.items[node].label;
}

void stack_tree_free(struct stack_tree *tree)
{
    vector_free(&tree->nodes);
    word_map_free(&tree->children);
    vector_free(&tree->last_nodes);
}
