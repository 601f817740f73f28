/* The stacks of a page, as one tree over a table of frames. A zeroed tree is empty. */
#pragma once

#include "analysis/stack_tree.h"
#include "base/json_writer.h"
#include "report/text_page.h"

/* The table begins with what stands in for the frames that are not known. */
enum {
    HTML_FRAME_NO_STACK,
    HTML_FRAME_STACK_CUT,
    HTML_FIRST_FRAME,
};

struct html_stacks {
    struct stack_tree tree;
    label_path path;
};

/* Returns the stack's node. The frames of its profile begin at `first_frame` in the table. */
uint32_t html_stacks_add(struct html_stacks *stacks, const struct profile_stack *stack,
                         uint32_t first_frame);
/*
 * Writes the tree, and a table with the frames of each page's profile in turn. With `by_module`, a
 * frame without a name is called after its module, since offsets mean nothing across a rebuild.
 */
void html_stacks_put(struct json_writer *json, const struct html_stacks *stacks, struct page *pages,
                     size_t page_count, bool by_module);
void html_stacks_free(struct html_stacks *stacks);
