#include "inspect/roots.h"

#include <sys/param.h>

#include "arch/threads.h"
#include "base/text.h"
#include "inspect/stack_survey.h"
#include "object/probe_plan.h"
#include "wire/recorder.h"
#include "wire/spliced.h"

struct planning {
    const struct inspection *inspection;
    const struct heap_knowledge *heap;
    struct scan_plan plan;
    span_list excluded;
    VECTOR(struct root_area) named; /* better names for parts of the mappings */
    uint64_t thread_local_bytes;
};

static bool is_gates_buffer(const struct proc_mapping *mapping)
{
    return mapping->shared &&
           text_starts_with(mapping->path, SPLICED_PATH_PREFIX SPLICED_BUFFER_FILE);
}

/* A gate's tables have the addresses of blocks that the program may have lost. */
static void exclude_gate(struct planning *planning, const struct proc_mapping *mapping)
{
    if (is_gates_buffer(mapping))
        vector_push(&planning->excluded,
                    (struct span){mapping->start - RECORDER_BUFFER_OFFSET, mapping->end});
    if (mapping->executable &&
        text_starts_with(mapping->path, SPLICED_PATH_PREFIX SPLICED_GATE_FILE))
        vector_push(&planning->excluded,
                    (struct span){mapping->start, mapping->start + SPLICED_END_OFFSET});
}

/* A program's or a library's code is left out, since nothing writes to it. */
static void plan_memory(struct planning *planning)
{
    const struct process_image *image = planning->inspection->image;

    VECTOR_FOR_EACH(mapping, &image->maps.mappings) {
        exclude_gate(planning, mapping);
        if (!text_starts_with(mapping->path, "[v") && !is_gates_buffer(mapping) &&
            !(mapping->inode && mapping->executable && !mapping->writable) &&
            !image->is_device(image->memory.context, mapping))
            vector_push(&planning->plan.memory, (struct span){mapping->start, mapping->end});
    }
    span_list_merge(&planning->plan.memory);
}

static void plan_modules(struct planning *planning)
{
    VECTOR_FOR_EACH(module, &planning->inspection->image->code->modules) {
        if (!module->object)
            continue;

        const struct probe_plan *plan = probe_plan_for(module->object);
        struct span span = {module->bias + module->object->extent.start,
                            module->bias + module->object->extent.end};
        vector_push(&planning->plan.modules, span);
        vector_push(&planning->named,
                    (struct root_area){span, ROOT_GLOBAL, 0, plan->shared_free != 0});
        planning->thread_local_bytes += module->object->thread_local_bytes;
        vector_push(&planning->excluded, (struct span){module->bias + plan->main_arena.start,
                                                       module->bias + plan->main_arena.end});
    }
    span_list_merge(&planning->plan.modules);
}

/* Adds the parts of `area` that are not excluded. */
static void add_roots(struct planning *planning, struct root_area area)
{
    for (uint64_t at = area.span.start, end = area.span.end; at < end;) {
        const struct span *gap = span_list_from(&planning->excluded, at);

        area.span = (struct span){at, gap ? MIN(gap->start, end) : end};
        if (area.span.start < area.span.end)
            vector_push(&planning->plan.roots, area);
        at = gap ? gap->end : end;
    }
}

/* Covers all addresses; the scan reads only those in the plan's memory. */
static void plan_roots(struct planning *planning)
{
    enum root_kind unnamed = planning->heap->whole_heap_known ? ROOT_MAPPING : ROOT_OLDER;
    uint64_t at = 0;

    span_list_merge(&planning->excluded);
    vector_sort(&planning->named, root_area_compare);
    VECTOR_FOR_EACH(area, &planning->named) {
        add_roots(planning, (struct root_area){{at, area->span.start}, unnamed, 0, false});
        area->span.start = MAX(at, area->span.start);
        add_roots(planning, *area);
        at = MAX(at, area->span.end);
    }
    add_roots(planning, (struct root_area){{at, UINT64_MAX}, unnamed, 0, false});
}

static void plan_threads(struct planning *planning)
{
    struct stack_survey survey = stack_survey_take(planning->inspection, planning->heap->mappings);

    planning->plan.dead = survey.dead;
    vector_append(&planning->named, survey.stacks.items, survey.stacks.count);
    vector_free(&survey.stacks);
    VECTOR_FOR_EACH(thread, &planning->inspection->image->threads) {
        VECTOR_FOR_EACH(value, &thread->registers)
            vector_push(&planning->plan.words,
                        (struct root_word){*value, ROOT_REGISTER, thread->tid});
        /* The stack that a thread runs on may be a block. */
        vector_push(&planning->plan.words,
                    (struct root_word){thread->position.sp, ROOT_REGISTER, thread->tid});
        /* A thread's stack has its variables at the top, but the first thread's lie elsewhere. */
        if (thread->is_still && thread->tid == planning->inspection->image->pid)
            vector_push(&planning->named,
                        (struct root_area){arch_thread_storage(thread->thread_pointer,
                                                               planning->thread_local_bytes),
                                           ROOT_THREAD_LOCAL, thread->tid, false});
    }
}

/* Some mappings show that the kernel holds pointers, even after their descriptors are closed. */
static void note_unreadable_mappings(struct process_image *image)
{
    static const struct {
        const char *path;
        const char *holder;
    } kinds[] = {{"anon_inode:[io_uring]", "io_uring"},
                 {"/[aio]", "asynchronous I/O"},
                 {"/secretmem", "secret memory"}};

    VECTOR_FOR_EACH(mapping, &image->maps.mappings) {
        for (size_t i = 0; mapping->shared && i < ARRAY_LENGTH(kinds); i++) {
            if (strcmp(mapping->path, kinds[i].path) == 0)
                image->unread = kinds[i].holder;
        }
    }
}

static void plan_kernel(struct planning *planning)
{
    struct process_image *image = planning->inspection->image;
    kernel_pointers pointers = {0};

    image->list_kernel_pointers(image->memory.context, &pointers);
    vector_append(&planning->plan.words, pointers.items, pointers.count);
    vector_free(&pointers);
    note_unreadable_mappings(image);
    VECTOR_FOR_EACH(thread, &image->threads) {
        struct span stack = side_stacks_for_signals(planning->inspection->side_stacks, thread->tid);

        vector_push(&planning->plan.words, (struct root_word){stack.start, ROOT_KERNEL, 0});
    }
}

struct scan_plan roots_plan(const struct inspection *inspection, const struct heap_knowledge *heap)
{
    struct planning planning = {.inspection = inspection, .heap = heap};

    plan_memory(&planning);
    plan_modules(&planning);
    plan_threads(&planning);
    if (!heap->distrust) {
        vector_append(&planning.excluded, heap->allocator_memory->items,
                      heap->allocator_memory->count);
        vector_append(&planning.excluded, heap->freed->items, heap->freed->count);
    }
    if (heap->walked)
        vector_append(&planning.excluded, heap->walked->items, heap->walked->count);
    planning.plan.mappings = heap->distrust ? NULL : heap->mappings;
    plan_roots(&planning);
    vector_append(&planning.plan.fork_locals, inspection->fork_locals->items,
                  inspection->fork_locals->count);
    plan_kernel(&planning);

    vector_free(&planning.excluded);
    vector_free(&planning.named);
    return planning.plan;
}
