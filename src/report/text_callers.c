#include "report/text_callers.h"

#include <sys/param.h>

#include "analysis/call_tree.h"
#include "base/text.h"

enum {
    FITTING_LINES = 16,
    NAME_COLUMN = 12,
    MAX_INDENT = 20,
};

struct drawing {
    struct page *page;
    const struct call_tree *tree;
    enum sort_key key;
    uint64_t smallest; /* weight that gets a line */
};

static const struct stack_node *node_at(const struct drawing *drawing, uint32_t index)
{
    return &drawing->tree->stacks.nodes.items[index];
}

/* The end of the run of calls that hold all of a node's weight. */
static uint32_t chain_end(const struct drawing *drawing, uint32_t index, size_t *length)
{
    for (*length = 1;; (*length)++) {
        const struct stack_node *node = node_at(drawing, index);

        if (!node->first_child || node_at(drawing, node->first_child)->weight != node->weight)
            return index;
        index = node->first_child;
    }
}

/* A chain that is too long keeps its first call and its last ones. */
static void print_chain(struct drawing *drawing, uint32_t index, size_t length, size_t room)
{
    struct page *page = drawing->page;
    AUTO_FREE const char **names = memory_zeroed(length, sizeof(*names));
    size_t skipped = 0;
    size_t needed = 0;

    for (size_t i = 0; i < length; i++, index = node_at(drawing, index)->first_child) {
        names[i] = call_tree_label(drawing->tree, node_at(drawing, index)->label);
        needed += text_length(names[i]) + strlen(" > ");
    }
    for (; needed > room && skipped + 2 < length; skipped++)
        needed -= text_length(names[skipped + 1]) + strlen(" > ");
    for (size_t i = 0; i < length; i += i ? 1 : 1 + skipped) {
        if (i)
            page_print(page, STYLE_FAINT, skipped && i == skipped + 1 ? " > ... > " : " > ");
        page_print(page, STYLE_NAME, "%s", names[i]);
    }
}

static void print_children(struct drawing *drawing, uint32_t parent, size_t level)
{
    struct page *page = drawing->page;
    size_t column = NAME_COLUMN + 2 * MIN(level, MAX_INDENT);
    uint32_t child = node_at(drawing, parent)->first_child;
    uint64_t rest = 0;
    uint64_t rest_stacks = 0;

    for (; child; child = node_at(drawing, child)->next_sibling) {
        const struct stack_node *node = node_at(drawing, child);
        size_t length;

        if (node->weight < drawing->smallest) {
            rest += node->weight;
            rest_stacks += node->stacks;
            continue;
        }

        uint32_t end = chain_end(drawing, child, &length);
        page_print(page, STYLE_HEADING, "%10s", words_for_weight(node->weight, drawing->key).text);
        page_indent(page, column);
        print_chain(drawing, child, length, MAX(page->options->width, column + 60) - column - 26);
        page_print(page, STYLE_PLAIN, "  (%s, %s)",
                   format_share(node->weight, node_at(drawing, 0)->weight).text,
                   format_counted(node->stacks, "stack").text);
        page_end_line(page);
        if (node_at(drawing, end)->first_child &&
            node_at(drawing, node_at(drawing, end)->first_child)->weight >= drawing->smallest)
            print_children(drawing, end, level + 1);
    }
    if (rest) {
        page_print(page, STYLE_FAINT, "%10s", words_for_weight(rest, drawing->key).text);
        page_indent(page, column);
        page_print(page, STYLE_FAINT, "in %s", format_counted(rest_stacks, "other stack").text);
        page_end_line(page);
    }
}

static int compare_descending(const void *left, const void *right)
{
    return ORDER(*(const uint64_t *)right, *(const uint64_t *)left);
}

/* The weight of the chain that is the `lines`th heaviest. */
static uint64_t choose_smallest(const struct stack_tree *tree, size_t lines)
{
    VECTOR(uint64_t) weights = {0};

    VECTOR_FOR_EACH(node, &tree->nodes) {
        if (node != tree->nodes.items &&
            (!node->parent || node->weight != tree->nodes.items[node->parent].weight))
            vector_push(&weights, node->weight);
    }
    vector_sort(&weights, compare_descending);

    uint64_t smallest = weights.count > lines ? weights.items[lines] + 1 : 1;
    if (weights.count)
        smallest = MIN(smallest, weights.items[0]);
    vector_free(&weights);
    return smallest;
}

void text_callers(struct page *page, const struct ranking_request *request)
{
    struct call_tree tree = {0};

    call_tree_add(&tree, page->folding, *request);
    stack_tree_finish(&tree.stacks);
    print_children(
        &(struct drawing){page, &tree, request->key,
                          choose_smallest(&tree.stacks, page_limit(page, FITTING_LINES))},
        0, 0);
    call_tree_free(&tree);
}
