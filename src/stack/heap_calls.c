#include "stack/heap_calls.h"

#include "base/text.h"
#include "object/callees.h"

static enum call_kind kind_named(const char *name)
{
    static const struct {
        const char *start;
        enum call_kind kind;
    } kinds[] = {
        {"_Znw", CALL_NEW},          {"_Zna", CALL_NEW_ARRAY}, {"_Zdl", CALL_DELETE},
        {"_Zda", CALL_DELETE_ARRAY}, {"malloc", CALL_MALLOC},  {"calloc", CALL_CALLOC},
        {"realloc", CALL_REALLOC},   {"free", CALL_FREE},
    };

    for (size_t i = 0; i < ARRAY_LENGTH(kinds); i++) {
        if (text_starts_with(name, kinds[i].start))
            return kinds[i].kind;
    }
    return CALL_MEMALIGN;
}

/* An aligned new may round its size up, so the size that its delete is told is not compared. */
static union heap_call call_named(const char *name)
{
    return (union heap_call){.kind = kind_named(name),
                             .is_sized =
                                 strcmp(name, "_ZdlPvm") == 0 || strcmp(name, "_ZdaPvm") == 0,
                             .is_set = true};
}

static bool has_usual_operators(const struct probe_plan *plan)
{
    return plan->is_cxx_runtime || plan->is_allocator_library;
}

/* A call of malloc or free in a file that has operators may be one of those, inlined. */
static bool is_sure(struct object *object, enum call_kind kind)
{
    const struct probe_plan *plan = probe_plan_for(object);

    if (plan->new_code.count || plan->delete_code.count)
        return has_usual_operators(plan) && call_kind_is_operator(kind);
    return call_kind_is_operator(kind) || plan->shared_free || !callees_may_hide_operators(object);
}

/* A frame inside an operator gets the kind CALL_SOME_NEW or CALL_SOME_DELETE. */
static union heap_call judge_frame(struct object *object, uint64_t address)
{
    const struct probe_plan *plan = probe_plan_for(object);
    union heap_call call = {0};

    if (span_list_holds(&plan->new_code, address)) {
        call.kind = CALL_SOME_NEW;
    } else if (span_list_holds(&plan->delete_code, address)) {
        call.kind = CALL_SOME_DELETE;
    } else {
        callee_names names = callees_find(object, address);

        VECTOR_FOR_EACH(name, &names)
            call = heap_call_merge(call, call_named(*name));
        vector_free(&names);
    }
    call.is_sure = call.kind && is_sure(object, call.kind);
    call.is_set = true;
    return call;
}

static union heap_call call_at(struct stack_store *store, uint32_t id)
{
    struct frame *frame = &store->frames.items[id - 1];
    struct object *object = (struct object *)frame->object;

    if (!frame->call.is_set && object && object->elf)
        frame->call = judge_frame(object, frame->address);
    return frame->call;
}

/*
 * The usual operator new calls malloc, so the program's own call lies a frame or two further out.
 * That one may have been for the array form, which only jumps to the other.
 */
static union heap_call judge_stack(struct stack_store *store, struct raw_stack stack)
{
    union heap_call inner = {0};

    for (size_t depth = 0; depth < stack.depth; depth++) {
        union heap_call call = call_at(store, stack.frames[depth]);

        if (!depth && call.kind < CALL_SOME_NEW)
            return call;
        if (depth && (!call_kind_is_operator(call.kind) ||
                      call_kind_only_releases(call.kind) != call_kind_only_releases(inner.kind)))
            break;
        inner = (union heap_call){.kind = call.kind,
                                  .is_sure = call.is_sure && (!depth || inner.is_sure)};
        if (call.kind < CALL_SOME_NEW)
            break;
    }
    return inner;
}

union heap_call heap_calls_judge(struct stack_store *store, struct stack_id id)
{
    union heap_call call = judge_stack(store, stack_store_get(store, id));

    call.is_set = true;
    while (store->calls.count <= id.value)
        vector_push(&store->calls, (union heap_call){0});
    return store->calls.items[id.value] = call;
}

bool heap_calls_are_replaced_by(struct object *object)
{
    const struct probe_plan *plan = probe_plan_for(object);

    return plan->custom_symbols.count || (plan->gate_state && !plan->is_spliced_gate) ||
           (plan->exports_operators && !has_usual_operators(plan)) ||
           (plan->exports_free && !plan->allocators.count && !probe_plan_is_loader(plan));
}
