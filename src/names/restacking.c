#include "names/restacking.h"

/* The reader of dumps takes no deeper stack. */
enum {
    MAX_DEPTH = 1 << 16
};

typedef VECTOR(struct profile_stack *) stack_list;

static stack_list list_stacks(struct profile *profile)
{
    stack_list stacks = {0};

    VECTOR_FOR_EACH(process, &profile->processes) {
        VECTOR_FOR_EACH(site, &process->sites)
            vector_push(&stacks, &site->stack);
        VECTOR_FOR_EACH(finding, &process->findings) {
            vector_push(&stacks, &finding->stack);
            vector_push(&stacks, &finding->allocated_at);
            vector_push(&stacks, &finding->freed_at);
        }
        VECTOR_FOR_EACH(adaptation, &process->adaptations)
            vector_push(&stacks, &adaptation->stack);
    }
    return stacks;
}

static struct call_site call_at(const struct profile *profile, const struct profile_stack *stack,
                                uint32_t depth)
{
    uint32_t last = depth;

    for (; last + 1 < stack->depth; last++) {
        const struct profile_frame *frame = profile_frame_at(profile, stack, last);
        const struct profile_frame *next = profile_frame_at(profile, stack, last + 1);

        if (!frame->inlined || frame->module != next->module || frame->offset != next->offset)
            break;
    }
    return (struct call_site){stack->frames + depth, last + 1 - depth};
}

call_sites restacking_list_calls(struct profile *profile)
{
    AUTO_FREE bool *is_listed = memory_zeroed(profile->frames.count, sizeof(*is_listed));
    stack_list stacks = list_stacks(profile);
    call_sites calls = {0};

    VECTOR_FOR_EACH(stack, &stacks) {
        for (uint32_t depth = 0; depth < (*stack)->depth;) {
            struct call_site call = call_at(profile, *stack, depth);

            if (!is_listed[call_site_outer(&call)])
                vector_push(&calls, call);
            is_listed[call_site_outer(&call)] = true;
            depth += call.count;
        }
    }
    vector_free(&stacks);
    return calls;
}

void restacking_add_frame(struct restacking *restacking, const struct call_site *call,
                          const struct profile_frame *frame)
{
    struct replacement *replacement =
        word_map_obtain(&restacking->replacements, (uint64_t)call_site_outer(call) + 1);

    if (!replacement->count++)
        replacement->first = (uint32_t)restacking->frames.count;
    vector_push(&restacking->frames, *frame);
}

/* Until it ends, a frame's number is its old index, or for a new one follows after those. */
struct rewriting {
    const struct restacking *restacking;
    struct profile *profile;
    uint32_t *indexes; /* by number: the new index plus one, or 0 while no stack has it */
    VECTOR(struct profile_frame) frames;
    VECTOR(uint32_t) stack;
};

static void push_frame(struct rewriting *rewriting, size_t number)
{
    size_t old_count = rewriting->profile->frames.count;

    if (!rewriting->indexes[number]) {
        vector_push(&rewriting->frames,
                    number < old_count ? rewriting->profile->frames.items[number]
                                       : rewriting->restacking->frames.items[number - old_count]);
        rewriting->indexes[number] = (uint32_t)rewriting->frames.count;
    }
    vector_push(&rewriting->stack, rewriting->indexes[number] - 1);
}

static void rewrite_stack(struct rewriting *rewriting, struct profile_stack *stack)
{
    struct profile *profile = rewriting->profile;

    rewriting->stack.count = 0;
    for (uint32_t depth = 0; depth < stack->depth;) {
        struct call_site call = call_at(profile, stack, depth);
        const struct replacement *replacement = word_map_find(&rewriting->restacking->replacements,
                                                              (uint64_t)call_site_outer(&call) + 1);

        for (size_t i = 0; i < (replacement ? replacement->count : call.count); i++)
            push_frame(rewriting, replacement ? profile->frames.count + replacement->first + i
                                              : call.frames[i]);
        depth += call.count;
    }
    if (rewriting->stack.count > MAX_DEPTH) {
        rewriting->stack.count = MAX_DEPTH;
        stack->complete = false;
    }
    stack->depth = (uint32_t)rewriting->stack.count;
    stack->frames =
        arena_copy(&profile->arena, rewriting->stack.items, stack->depth * sizeof(*stack->frames));
}

void restacking_apply(const struct restacking *restacking, struct profile *profile)
{
    if (!restacking->frames.count)
        return;

    AUTO_FREE uint32_t *indexes =
        memory_zeroed(profile->frames.count + restacking->frames.count, sizeof(*indexes));
    struct rewriting rewriting = {.restacking = restacking, .profile = profile, .indexes = indexes};
    stack_list stacks = list_stacks(profile);

    VECTOR_FOR_EACH(stack, &stacks) {
        if ((*stack)->depth)
            rewrite_stack(&rewriting, *stack);
    }
    profile->frames.count = 0;
    vector_append(&profile->frames, rewriting.frames.items, rewriting.frames.count);
    vector_free(&rewriting.frames);
    vector_free(&rewriting.stack);
    vector_free(&stacks);
}

void restacking_free(struct restacking *restacking)
{
    vector_free(&restacking->frames);
    word_map_free(&restacking->replacements);
}
