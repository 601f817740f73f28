#include "stack/stack_store.h"

#include <sys/param.h>

#include "base/budget.h"
#include "object/call_frames.h"
#include "object/frame_table.h"

enum {
    FRAMES_PAST_LIMIT = 2,
    BYTES_TO_NAME_A_FRAME = 400,
    COPIES_OF_A_STACK = 2, /* with its inlined calls, once it is named */
};

_Static_assert((int)STACK_STORE_FRAME_LIMIT <= (int)UNWIND_MAX_FRAME, "a rule holds a frame id");

static void set_aside(struct stack_store *store, size_t bytes)
{
    store->aside += bytes;
    budget_set_aside((ssize_t)bytes);
}

/* Go's own table names its functions even in a stripped program. */
static const struct frame_name *name_in_go(struct stack_store *store, struct object *object,
                                           uint64_t address)
{
    struct go_place place;

    if (!go_table_describe(object, frame_table_go(object), address, &place))
        return NULL;
    return stack_store_keep_name(
        store, (struct frame_name){place.function, *place.file ? place.file : NULL, place.line});
}

/* `object` is NULL unless the frame is native. */
static union unwind_rule find_or_add(struct stack_store *store, struct frame frame,
                                     struct object *object)
{
    /* A generated frame is never found again, so its key only has to be new. */
    uint64_t identity = frame.kind == FRAME_PYTHON ? (uintptr_t)frame.name : store->frames.count;
    const uint64_t key[] = {object ? (uintptr_t)object : frame.kind,
                            object ? frame.address : identity};
    uint32_t index = interner_find(&store->frame_keys, key, sizeof(key));

    if (index != INTERNER_ABSENT)
        return store->frames.items[index].rule;
    frame.rule = (union unwind_rule){.kind = UNWIND_CUT};
    if (store->frames.count >= STACK_STORE_FRAME_LIMIT) {
        store->reached_frame_limit = true;
        return frame.rule;
    }
    if (frame.kind == FRAME_GENERATED)
        frame.rule = unwind_frame_pointer_rule();
    if (object) {
        frame.name = name_in_go(store, object, frame.address);
        object_note_address(object, frame.address);
        frame.rule = call_frames_rule(object, frame.address);
        frame.role = probe_plan_frame_role(object, frame.address);
        frame.python_role = python_build_role(&probe_plan_for(object)->python, frame.address);
        store->has_gate_frames |= frame.role == FRAME_IN_GATE;
    }
    frame.rule.frame = interner_add(&store->frame_keys, key, sizeof(key)) + 1;
    vector_push(&store->frames, frame);
    set_aside(store, BYTES_TO_NAME_A_FRAME);
    return frame.rule;
}

union unwind_rule stack_store_native_frame(struct stack_store *store, struct object *object,
                                           uint64_t address)
{
    return find_or_add(
        store, (struct frame){.kind = FRAME_NATIVE, .object = object, .address = address}, object);
}

union unwind_rule stack_store_generated_frame(struct stack_store *store, uint64_t address,
                                              const struct frame_name *name)
{
    return find_or_add(store, (struct frame){FRAME_GENERATED, .name = name, .address = address},
                       NULL);
}

uint32_t stack_store_retire_frame(struct stack_store *store, uint32_t frame)
{
    uint32_t successor =
        store->frames.items[frame - 1].successor
            ?: stack_store_generated_frame(store, store->frames.items[frame - 1].address, NULL)
                   .frame;

    store->frames.items[frame - 1].successor = successor;
    store->has_retired_frames = true;
    return successor ?: frame;
}

const struct frame_name *stack_store_keep_name(struct stack_store *store, struct frame_name name)
{
    name.function = interner_string(&store->names, name.function);
    name.file = interner_string(&store->names, name.file);
    return (const void *)interner_entry(&store->names,
                                        interner_add(&store->names, &name, sizeof(name)))
        ->bytes;
}

uint32_t stack_store_python_frame(struct stack_store *store, struct frame_name name)
{
    if (store->frames.count >= STACK_STORE_FRAME_LIMIT) {
        store->reached_frame_limit = true;
        return 0;
    }

    struct frame frame = {FRAME_PYTHON, .name = stack_store_keep_name(store, name)};
    return find_or_add(store, frame, NULL).frame;
}

/* A known stack keeps its id. A new one keeps its innermost frames, until those fill up too. */
static uint32_t add_past_limit(struct stack_store *store, const uint32_t *frames, size_t count)
{
    uint32_t index = interner_find(&store->stacks, frames, count * sizeof(*frames));
    uint32_t shortened[FRAMES_PAST_LIMIT + 1] = {0};
    size_t kept = 0;

    if (index != INTERNER_ABSENT)
        return index;
    store->reached_stack_limit = true;
    if (store->stacks.arena.reserved < STACK_STORE_BYTE_LIMIT + STACK_STORE_BYTE_LIMIT / 8) {
        for (; kept < MIN(count, (size_t)FRAMES_PAST_LIMIT) && frames[kept]; kept++)
            shortened[kept] = frames[kept];
    }
    return interner_add(&store->stacks, shortened, (kept + 1) * sizeof(*frames));
}

struct stack_id stack_store_add(struct stack_store *store, const uint32_t *frames, size_t count)
{
    uint32_t present[count + 1];

    if (store->has_retired_frames) {
        for (size_t i = 0; i < count; i++)
            present[i] = frames[i] ? store->frames.items[frames[i] - 1].successor ?: frames[i] : 0;
        frames = present;
    }
    if (store->stacks.arena.reserved >= STACK_STORE_BYTE_LIMIT)
        return (struct stack_id){add_past_limit(store, frames, count) + 1};

    size_t known = interner_count(&store->stacks);
    uint32_t index = interner_add(&store->stacks, frames, count * sizeof(*frames));

    if (index == known)
        set_aside(store, COPIES_OF_A_STACK * count * sizeof(*frames));
    return (struct stack_id){index + 1};
}

struct raw_stack stack_store_get(const struct stack_store *store, struct stack_id id)
{
    if (!id.value)
        return (struct raw_stack){0};

    const struct interned *entry = interner_entry(&store->stacks, id.value - 1);
    struct raw_stack stack = {(const void *)entry->bytes, entry->size / sizeof(uint32_t), false};
    if (stack.depth) {
        stack.complete = stack.frames[stack.depth - 1] != 0;
        stack.depth -= !stack.complete;
    }
    return stack;
}

void stack_store_free(struct stack_store *store)
{
    budget_set_aside(-(ssize_t)store->aside);
    interner_free(&store->frame_keys);
    vector_free(&store->frames);
    interner_free(&store->stacks);
    vector_free(&store->calls);
    interner_free(&store->names);
}
