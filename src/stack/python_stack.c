#include "stack/python_stack.h"

struct merging {
    const struct python_stack *python;
    size_t taken;
    struct walked_stack *merged;
    bool is_cut;
};

static void add(struct merging *merging, uint32_t frame)
{
    merging->is_cut |= merging->merged->count == STACK_MAX_FRAMES;
    if (frame && !merging->is_cut)
        merging->merged->frames[merging->merged->count++] = frame;
}

static void add_python(struct merging *merging, bool takes_all)
{
    const struct python_stack *python = merging->python;

    while (merging->taken < python->count) {
        struct python_call call = python->calls[merging->taken++];

        add(merging, call.frame);
        if (call.is_entry && !takes_all)
            break;
    }
    merging->is_cut |= merging->taken == python->count && python->is_cut;
}

static bool is_evaluator(const struct stack_store *stacks, uint32_t frame)
{
    return stack_store_python_role(stacks, frame) == PYTHON_IN_EVALUATOR;
}

void python_stack_merge(const struct python_stack *python, const struct stack_store *stacks,
                        struct walked_stack *walked)
{
    uint32_t native[ARRAY_LENGTH(walked->frames)];
    const size_t count = walked->count;
    const bool is_native_cut = count && !walked->frames[count - 1];
    struct merging merging = {python, .merged = walked};
    size_t evaluators = 0;

    for (size_t i = 0; i < count; i++) {
        native[i] = walked->frames[i];
        evaluators += is_evaluator(stacks, native[i]);
    }
    walked->count = 0;
    for (size_t i = 0; i < count; i++) {
        add(&merging, native[i]);
        if (is_evaluator(stacks, native[i]))
            add_python(&merging, --evaluators == 0 && !is_native_cut);
    }
    /* The Python frames beyond a cut are known all the same. */
    if (is_native_cut)
        add_python(&merging, true);
    if (is_native_cut || merging.is_cut)
        walked->frames[walked->count++] = 0;
}
