#include "analysis/call_tree.h"

struct adding {
    struct call_tree *tree;
    struct folding *folding;
    const struct profile *profile;
    uint32_t *frame_labels; /* plus one */
    label_path path;
};

static uint32_t label_for(struct call_tree *tree, const char *text)
{
    return interner_add(&tree->labels, text, strlen(text) + 1);
}

static uint32_t label_frame(struct adding *adding, uint32_t index)
{
    const struct profile_frame *frame = &adding->profile->frames.items[index];

    if (!adding->frame_labels[index]) {
        const char *name = folding_name(adding->folding, index);
        AUTO_FREE char *place = NULL;

        if (!name && adding->tree->by_module)
            place = diff_module_name(frame);
        else if (!name)
            place = describe_place(frame, NULL);
        adding->frame_labels[index] = label_for(adding->tree, name ?: place) + 1;
    }
    return adding->frame_labels[index] - 1;
}

static void add_process(struct adding *adding, const struct ranking_request *request)
{
    const struct profile_process *process = request->process;
    AUTO_FREE uint64_t *weights = site_weights(adding->folding, request);
    AUTO_FREE char *name = string_format("%s (pid %u)", process->facts.comm, process->facts.pid);
    struct call_tree *tree = adding->tree;

    for (size_t i = 0; i < process->sites.count; i++) {
        const struct profile_stack *stack = &process->sites.items[i].stack;

        if (!weights[i])
            continue;
        adding->path.count = 0;
        if (tree->by_process)
            vector_push(&adding->path, label_for(tree, name));
        if (!stack->depth || !stack->complete)
            vector_push(&adding->path,
                        label_for(tree, stack->depth ? LABEL_STACK_CUT : LABEL_NO_STACK));
        for (size_t depth = stack->depth; depth > 0; depth--)
            vector_push(&adding->path, label_frame(adding, stack->frames[depth - 1]));
        stack_tree_add(&tree->stacks, &adding->path, weights[i]);
    }
}

void call_tree_add(struct call_tree *tree, struct folding *folding, struct ranking_request request)
{
    const struct profile_process *only = request.process;
    AUTO_FREE uint32_t *labels = memory_zeroed(request.profile->frames.count, sizeof(*labels));
    struct adding adding = {tree, folding, request.profile, labels, {0}};

    VECTOR_FOR_EACH(process, &request.profile->processes) {
        request.process = process;
        if (!only || process == only)
            add_process(&adding, &request);
    }
    vector_free(&adding.path);
}

/* Offsets mean nothing across a rebuild. */
struct call_tree call_tree_of_diff(const struct diff *diff)
{
    const struct diff_request *request = &diff->request;
    struct call_tree tree = {.by_module = diff->rebuilt};

    for (enum side side = 0; side < SIDE_COUNT; side++) {
        VECTOR_FOR_EACH(node, &tree.stacks.nodes) {
            vector_push(&tree.baseline, node->own_weight);
            node->own_weight = 0;
        }
        call_tree_add(&tree, diff->foldings[side],
                      (struct ranking_request){request->profiles[side], NULL, request->storage,
                                               request->key, GROUP_LINE});
    }
    return tree;
}

void call_tree_free(struct call_tree *tree)
{
    stack_tree_free(&tree->stacks);
    interner_free(&tree->labels);
    vector_free(&tree->baseline);
}
