#include "report/html_stacks.h"

uint32_t html_stacks_add(struct html_stacks *stacks, const struct profile_stack *stack,
                         uint32_t first_frame)
{
    stacks->path.count = 0;
    if (!stack->depth || !stack->complete)
        vector_push(&stacks->path, stack->depth ? HTML_FRAME_STACK_CUT : HTML_FRAME_NO_STACK);
    for (size_t depth = stack->depth; depth > 0; depth--)
        vector_push(&stacks->path, first_frame + stack->frames[depth - 1]);
    return stack_tree_add(&stacks->tree, &stacks->path, 0);
}

static void put_frame(struct json_writer *json, const char *name, const char *place,
                      enum ownership ownership, enum frame_kind kind)
{
    json_open(json, NULL, '[');
    json_put_string(json, NULL, name);
    json_put_string(json, NULL, place);
    json_put_number(json, NULL, ownership);
    if (kind == FRAME_PYTHON)
        json_put_bool(json, NULL, true);
    json_close(json, ']');
}

static void put_frames(struct json_writer *json, struct page *page, bool by_module)
{
    for (uint32_t i = 0; i < page->profile->frames.count; i++) {
        const struct profile_frame *frame = &page->profile->frames.items[i];
        const char *function = folding_name(page->folding, i);
        AUTO_FREE char *module = !function && by_module ? diff_module_name(frame) : NULL;
        const char *name = function ?: module;
        AUTO_FREE char *place =
            describe_place(frame, frame->file ? page_short_path(page, frame->file) : NULL);

        put_frame(json, name ?: place, name ? place : "", folding_ownership(page->folding, i),
                  frame->kind);
    }
}

void html_stacks_put(struct json_writer *json, const struct html_stacks *stacks, struct page *pages,
                     size_t page_count, bool by_module)
{
    const struct stack_tree *tree = &stacks->tree;

    json_open(json, "frames", '[');
    put_frame(json, LABEL_NO_STACK, "", OWNER_RUNTIME, FRAME_NATIVE);
    put_frame(json, LABEL_STACK_CUT, "", OWNER_RUNTIME, FRAME_NATIVE);
    for (size_t i = 0; i < page_count; i++)
        put_frames(json, &pages[i], by_module);
    json_close(json, ']');
    json_open(json, "nodeFrames", '[');
    VECTOR_FOR_EACH(node, &tree->nodes)
        json_put_number(json, NULL, node->label);
    json_close(json, ']');
    json_open(json, "nodeSteps", '[');
    VECTOR_FOR_EACH(node, &tree->nodes)
        json_put_number(json, NULL, (size_t)(node - tree->nodes.items) - node->parent);
    json_close(json, ']');
}

void html_stacks_free(struct html_stacks *stacks)
{
    stack_tree_free(&stacks->tree);
    vector_free(&stacks->path);
}
