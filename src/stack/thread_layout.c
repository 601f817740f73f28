#include "stack/thread_layout.h"

#include "arch/threads.h"
#include "object/probe_plan.h"

static void take_description(int32_t *offset, uint32_t described)
{
    if (described && described < ARCH_GLIBC_THREAD_BYTES)
        *offset = (int32_t)described;
}

/* At an exec, only the loader tells which libc is to come. */
struct thread_layout thread_layout_find(const struct code_map *code)
{
    struct thread_layout layout = {.record_bytes = ARCH_GLIBC_THREAD_BYTES,
                                   .tid = ARCH_GLIBC_TID_OFFSET,
                                   .keys = ARCH_GLIBC_KEYS_OFFSET};
    int distance = arch_record_distance((struct machine_code){0}, 0);

    VECTOR_FOR_EACH(module, &code->modules) {
        const struct probe_plan *plan = module->object ? probe_plan_for(module->object) : NULL;

        if (!plan)
            continue;
        if (distance < 0)
            distance = arch_record_distance(object_code(module->object), plan->thread_self);
        layout.has_musl |= probe_plan_has_allocator(plan, "musl");
        take_description(&layout.tid, plan->tid_offset);
        take_description(&layout.keys, plan->keys_offset);
    }
    if (layout.has_musl)
        layout = (struct thread_layout){.has_musl = true,
                                        .record_bytes = ARCH_MUSL_THREAD_BYTES,
                                        .tid = ARCH_MUSL_TID_OFFSET,
                                        .keys = ARCH_MUSL_KEYS_OFFSET};
    layout.is_known = distance >= 0;
    layout.record = layout.is_known ? -distance : 0;
    layout.tid += layout.record;
    layout.keys += layout.record;
    return layout;
}
