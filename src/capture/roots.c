/*
 * Decides what a scan starts from. Everything that the process could read is a root, except what is
 * known not to be: a mistake then hides a leak, and does not invent one.
 */
#include <sys/param.h>
#include <unistd.h>

#include "base/text.h"
#include "capture/inspection.h"
#include "capture/procfs.h"
#include "object/probe_plan.h"

enum {
    CONTROL_BLOCK_BYTES = 2432, /* at least glibc's struct pthread */
    CONTROL_BLOCK_ALIGNMENT = 64,
    THREAD_LOCAL_REACH = 4096,
};

struct planning {
    struct inspection *inspection;
    const struct heap_knowledge *heap;
    struct scan_plan plan;
    span_list excluded;
    VECTOR(struct root_area) named; /* better names for parts of the mappings */
};

static const struct paused_thread *thread_within(const struct planning *planning, struct span span,
                                                 bool by_stack)
{
    VECTOR_FOR_EACH(thread, &pause_threads(planning->inspection->pause)->threads) {
        uint64_t address = by_stack ? thread->stack_in_use : thread->thread_pointer;

        if (thread->is_still && span.start <= address && address < span.end)
            return thread;
    }
    return NULL;
}

/* glibc keeps an ended thread's stack, whose control block near the top points at itself twice. */
static uint64_t find_control_block(const struct planning *planning, struct span stack)
{
    struct memory_reader reader = inspection_reader(planning->inspection);
    struct span top = {stack.end - WIRE_PAGE_SIZE, stack.end};
    uint64_t words[WIRE_PAGE_SIZE / 8];
    span_list present = {0};

    reader.find_present(reader.context, top, &present);
    bool readable = present.count && reader.read(reader.context, top.start, words, sizeof(words));
    vector_free(&present);
    for (size_t i = 0; readable && i < ARRAY_LENGTH(words); i += CONTROL_BLOCK_ALIGNMENT / 8) {
        if (words[i] == top.start + i * 8 && words[i + 2] == words[i])
            return words[i];
    }
    return 0;
}

static void plan_stack(struct planning *planning, struct span stack, bool is_main)
{
    const struct paused_thread *running = thread_within(planning, stack, true);
    const struct paused_thread *owner = thread_within(planning, stack, false);
    bool any_unseen = false;

    VECTOR_FOR_EACH(thread, &pause_threads(planning->inspection->pause)->threads)
        any_unseen |= !thread->is_still && thread->tid != planning->inspection->pid;
    if (running && (is_main || running == owner)) {
        vector_push(&planning->excluded, (struct span){stack.start, running->stack_in_use});
        vector_push(&planning->named, (struct root_area){stack, ROOT_STACK, running->tid, false});
    } else if (!running && !owner && !is_main && !any_unseen) {
        vector_push(&planning->excluded,
                    (struct span){stack.start, find_control_block(planning, stack)});
    }
}

/* A static program's first thread keeps its thread-local variables at the start of the heap. */
static void exclude_main_heap(struct planning *planning, struct span heap)
{
    const struct paused_thread *thread = thread_within(planning, heap, false);

    if (thread)
        heap.start = thread->thread_pointer + CONTROL_BLOCK_BYTES;
    vector_push(&planning->excluded, heap);
}

static void plan_mapping(struct planning *planning, const struct proc_mapping *mapping,
                         bool has_guard)
{
    struct span span = {mapping->start, mapping->end};
    bool is_main_stack = strcmp(mapping->path, "[stack]") == 0;
    bool is_device = text_starts_with(mapping->path, "/dev/") &&
                     strcmp(mapping->path, "/dev/zero") != 0 &&
                     !text_starts_with(mapping->path, "/dev/shm/");

    if (!mapping->readable || is_device || text_starts_with(mapping->path, "[v") ||
        (mapping->inode && !mapping->writable && (mapping->executable || mapping->shared)))
        return;
    vector_push(&planning->plan.memory, span);
    if (mapping->shared)
        vector_push(&planning->inspection->shared, span);
    if (is_main_stack || (has_guard && !mapping->inode))
        plan_stack(planning, span, is_main_stack);
    if (planning->heap->whole_heap_known && strcmp(mapping->path, "[heap]") == 0)
        exclude_main_heap(planning, span);
}

static void plan_modules(struct planning *planning)
{
    VECTOR_FOR_EACH(module, &planning->inspection->code->modules) {
        if (!module->object)
            continue;

        const struct probe_plan *plan = probe_plan_for(module->object);
        struct span span = {module->bias + module->object->extent.start,
                            module->bias + module->object->extent.end};
        vector_push(&planning->plan.modules, span);
        vector_push(&planning->named,
                    (struct root_area){span, ROOT_GLOBAL, 0, plan->shared_free != 0});
        if (plan->is_allocator_library)
            vector_push(&planning->excluded, span);
        vector_push(&planning->excluded, (struct span){module->bias + plan->main_arena.start,
                                                       module->bias + plan->main_arena.end});
    }
    span_list_merge(&planning->plan.modules);
}

/* `area` without the excluded parts. */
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

static int compare_areas(const void *left, const void *right)
{
    return ORDER(((const struct root_area *)left)->span.start,
                 ((const struct root_area *)right)->span.start);
}

/* Covers all addresses; the scan reads only those in the plan's memory. */
static void plan_roots(struct planning *planning)
{
    enum root_kind unnamed = planning->heap->whole_heap_known ? ROOT_MAPPING : ROOT_OLDER;
    uint64_t at = 0;

    span_list_merge(&planning->excluded);
    vector_sort(&planning->named, compare_areas);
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
    const struct wire_exit *exit_call = planning->inspection->exit_call;

    VECTOR_FOR_EACH(thread, &pause_threads(planning->inspection->pause)->threads) {
        /* Below the call of exit lie only libc's frames, and stale pointers in their gaps. */
        if (exit_call && exit_call->header.tid == thread->tid) {
            thread->stack_in_use = exit_call->sp;
            thread->registers.count = 0;
            vector_append(&thread->registers, (const void *)exit_call->kept,
                          ARRAY_LENGTH(exit_call->kept));
        }
        VECTOR_FOR_EACH(value, &thread->registers)
            vector_push(&planning->plan.words,
                        (struct root_word){*value, ROOT_REGISTER, thread->tid});
        /* A thread's stack has its variables at the top, but the first thread's lie elsewhere. */
        if (thread->is_still && thread->tid == planning->inspection->pid)
            vector_push(&planning->named,
                        (struct root_area){{thread->thread_pointer - THREAD_LOCAL_REACH,
                                            thread->thread_pointer + CONTROL_BLOCK_BYTES},
                                           ROOT_THREAD_LOCAL,
                                           thread->tid,
                                           false});
    }
}

/* An event loop may leave its only pointer to a connection with the kernel. */
static void plan_epoll(struct planning *planning)
{
    uint32_t tid = planning->inspection->tid;
    number_list descriptors = proc_list_numbers(tid, "fd");

    VECTOR_FOR_EACH(descriptor, &descriptors) {
        AUTO_FREE char *link = string_format("/proc/%u/fd/%u", tid, *descriptor);
        AUTO_FREE char *name = string_format("fdinfo/%u", *descriptor);
        char target[32] = "";

        if (readlink(link, target, sizeof(target) - 1) < 0 ||
            strcmp(target, "anon_inode:[eventpoll]") != 0)
            continue;

        AUTO_FREE char *text = proc_read(tid, name, NULL);
        for (char *at = text; at && (at = strstr(at, " data:"));)
            vector_push(
                &planning->plan.words,
                (struct root_word){strtoull(at + strlen(" data:"), &at, 16), ROOT_EPOLL, 0});
    }
    vector_free(&descriptors);
}

struct scan_plan inspection_plan(struct inspection *inspection, const struct heap_knowledge *heap)
{
    struct planning planning = {.inspection = inspection, .heap = heap};
    struct proc_maps maps = proc_read_maps(inspection->tid);

    plan_threads(&planning);
    plan_modules(&planning);
    VECTOR_FOR_EACH(mapping, &maps.mappings) {
        bool has_guard = mapping > maps.mappings.items && !mapping[-1].readable &&
                         mapping[-1].end == mapping->start;

        plan_mapping(&planning, mapping, has_guard);
    }
    if (!heap->distrust) {
        vector_append(&planning.excluded, heap->allocator_memory->items,
                      heap->allocator_memory->count);
        vector_append(&planning.excluded, heap->freed->items, heap->freed->count);
    }
    span_list_merge(&planning.plan.memory);
    plan_roots(&planning);
    plan_epoll(&planning);

    proc_maps_free(&maps);
    vector_free(&planning.excluded);
    vector_free(&planning.named);
    return planning.plan;
}
