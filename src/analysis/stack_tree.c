#include "analysis/stack_tree.h"

struct stack_tree_child {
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
    struct stack_tree_child *child =
        word_map_obtain(&tree->children, (uint64_t)(parent + 1) << 32 | label);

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

    return ORDER(nodes[b].weight, nodes[a].weight) ?: ORDER(a, b);
}

static void sort_children(struct stack_node *nodes, struct stack_node *parent, label_path *children)
{
    uint32_t *link = &parent->first_child;

    children->count = 0;
    for (uint32_t child = parent->first_child; child; child = nodes[child].next_sibling)
        vector_push(children, child);
    if (children->count < 2)
        return;
    qsort_r(children->items, children->count, sizeof(uint32_t), compare_nodes, nodes);
    VECTOR_FOR_EACH(child, children) {
        *link = *child;
        link = &nodes[*child].next_sibling;
    }
    *link = 0;
}

/* Going backwards, a node's children are all done before it is. */
void stack_tree_finish(struct stack_tree *tree)
{
    label_path children = {0};

    add_root(tree);
    word_map_free(&tree->children);
    for (size_t i = tree->nodes.count; i-- > 0;) {
        struct stack_node *node = &tree->nodes.items[i];
        struct stack_node *parent = &tree->nodes.items[node->parent];

        sort_children(tree->nodes.items, node, &children);
        node->weight += node->own_weight;
        if (!i)
            break;
        parent->weight += node->weight;
        parent->stacks += node->stacks;
        node->next_sibling = parent->first_child;
        parent->first_child = (uint32_t)i;
    }
    vector_free(&children);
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
