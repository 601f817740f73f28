#include "stack/call_stack.h"

#include "object/diversion_plan.h"
#include "object/probe_plan.h"

/*
 * A source does not see free return, so it cannot tell that a mapping call is made inside free, as
 * for a thread's first arena. The stack tells. It is read only up to a signal frame, since a
 * handler does not work for the code that it has interrupted. The gate's hooks call Python's own
 * allocator, whose mappings are not malloc's.
 */
static bool passes_allocator(const struct stack_store *stacks, const uint32_t *frames, size_t count)
{
    bool is_pythons = count && stack_store_python_role(stacks, frames[0]) != PYTHON_ELSEWHERE;

    for (size_t i = 0; i < count && !stack_store_is_signal_frame(stacks, frames[i]); i++) {
        enum frame_role role = stack_store_role(stacks, frames[i]);

        if (role == FRAME_IN_ALLOCATOR || role == FRAME_IN_ALLOCATORS_HELPER ||
            (role == FRAME_IN_GATE && !is_pythons))
            return true;
    }
    return false;
}

bool call_stack_is_inner(const struct stack_store *stacks, const uint32_t *frames, size_t count)
{
    for (size_t i = 0; i < count && frames[i] && !stack_store_is_signal_frame(stacks, frames[i]);
         i++) {
        const struct frame *frame = &stacks->frames.items[frames[i] - 1];

        if (frame->object && frame->object->diversion_plan &&
            span_list_holds(&frame->object->diversion_plan->inner_calls, frame->address))
            return true;
    }
    return false;
}

static bool is_mapping_call(const struct event *event)
{
    return event->kind == EVENT_MAPPED || event->kind == EVENT_BREAK_MOVED ||
           event->kind == EVENT_REMAP_BEGUN;
}

bool call_stack_doubt_mapping(const struct stack_store *stacks, struct event *event)
{
    if (!is_mapping_call(event) || event->internal)
        return false;

    struct raw_stack stack = stack_store_get(stacks, event->stack);
    const struct object *caller =
        stack.depth ? stacks->frames.items[stack.frames[0] - 1].object : NULL;

    event->internal =
        !stack.depth || (caller && caller->probe_plan && caller->probe_plan->allocators.count);
    return event->internal;
}

static void store_and_judge(struct stack_store *stacks, const uint32_t *frames, size_t count,
                            struct event *event)
{
    enum frame_role role = count ? stack_store_role(stacks, frames[0]) : FRAME_ORDINARY;

    event->stack = stack_store_add(stacks, frames, count);
    event->internal |= !is_mapping_call(event) && role != FRAME_ORDINARY;
    event->is_allocators_own = role == FRAME_IN_ALLOCATORS_HELPER;
}

static bool has_python_frame(const struct stack_store *stacks, const uint32_t *frames, size_t count)
{
    for (size_t i = 0; i < count && frames[i]; i++) {
        if (stacks->frames.items[frames[i] - 1].kind == FRAME_PYTHON)
            return true;
    }
    return false;
}

/* The interpreter's own frames would give each line that makes objects dozens of sites. */
static void store_shortened(struct stack_store *stacks, const uint32_t *frames, size_t count,
                            struct event *event)
{
    bool skips_interpreter =
        event->kind == EVENT_OBJECT_MADE && has_python_frame(stacks, frames, count);
    uint32_t kept[STACK_MAX_FRAMES + 1];
    size_t kept_count = 0;

    for (size_t i = 0; i < count; i++) {
        if (stack_store_role(stacks, frames[i]) != FRAME_IN_GATE &&
            !(skips_interpreter && stack_store_python_role(stacks, frames[i]) != PYTHON_ELSEWHERE))
            kept[kept_count++] = frames[i];
    }
    store_and_judge(stacks, kept, kept_count, event);
}

void call_stack_attach(struct stack_store *stacks, const uint32_t *frames, size_t count,
                       struct event *event)
{
    if (is_mapping_call(event) || event->kind == EVENT_TOUCHED) {
        event->internal = passes_allocator(stacks, frames, count);
        if (event->internal)
            return;
    }
    if (stacks->has_gate_frames)
        store_shortened(stacks, frames, count, event);
    else
        store_and_judge(stacks, frames, count, event);
}
