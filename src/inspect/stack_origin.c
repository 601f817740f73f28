#include "inspect/stack_origin.h"

#include "base/text.h"
#include "object/call_frames.h"
#include "object/probe_plan.h"

enum {
    MAX_FRAMES = 1 << 16,
    ENTRY_STUB_BYTES = 128,
};

struct known_rule {
    uint64_t pc;
    union unwind_rule rule;
};

struct stack_page {
    const struct process_image *image;
    uint64_t address;
    uint64_t words[ARCH_MIN_PAGE_BYTES / 8];
};

static bool read_word(void *stack, __u64 address, __u64 *word)
{
    struct stack_page *page = stack;
    uint64_t offset = address % ARCH_MIN_PAGE_BYTES;

    if (address - offset != page->address &&
        !image_peek(page->image, address - offset, page->words, sizeof(page->words)))
        return false;
    page->address = address - offset;
    *word = page->words[offset / 8];
    return true;
}

static union unwind_rule rule_at(const struct module *module, uint64_t pc, known_rules *rules)
{
    struct known_rule *known = word_map_find(rules, pc);

    if (!known) {
        known = word_map_obtain(rules, pc);
        known->rule = call_frames_rule(module->object, pc - module->bias);
    }
    return known->rule;
}

bool stack_origin_is_in_libc(const struct process_image *image, uint64_t pc)
{
    const struct module *module = code_map_find(image->code, pc);

    return module && module->object && probe_plan_for(module->object)->process_exit &&
           path_is_library(module->object->path);
}

/*
 * A library that switches stacks by hand starts its fibers in code of its own. musl has no unwind
 * tables, and a walk there ends at the function that goes on to exit the thread.
 */
static bool starts_thread(const struct process_image *image, const struct module *module,
                          uint64_t pc)
{
    const struct probe_plan *plan = probe_plan_for(module->object);
    uint64_t address = pc - module->bias;

    return address - module->object->entry < ENTRY_STUB_BYTES ||
           probe_plan_has_allocator(plan, "musl") || span_holds(plan->thread_starts[0], address) ||
           span_holds(plan->thread_starts[1], address) || stack_origin_is_in_libc(image, pc);
}

struct stack_origin stack_origin_find(const struct inspection *inspection,
                                      const struct thread_state *thread, known_rules *rules)
{
    const struct unwind_position *position = &thread->position;
    struct unwind_cursor cursor = unwind_cursor_at(*position);
    struct stack_page page = {.image = inspection->image, .address = UINT64_MAX};

    /* Step back into the system call: the instruction after it can be another function's. */
    cursor.pc -= thread->is_in_call && !thread->is_at_milestone;
    for (int depth = 0; depth < MAX_FRAMES; depth++) {
        struct span fiber = side_stacks_fiber_at(inspection->side_stacks, cursor.sp);
        const struct module *module = code_map_find(inspection->image->code, cursor.pc);
        uint64_t sp = cursor.sp;

        if (span_holds(fiber, position->sp) && module && module->object &&
            probe_plan_for(module->object)->process_exit)
            return (struct stack_origin){.fiber = fiber};
        /*
         * Generated code cannot be walked. But no runtime that generates code puts a fiber's stack
         * inside a thread's own, so the thread counts as on its own stack.
         */
        if (!module || !module->object) {
            const struct proc_mapping *mapping =
                proc_maps_find(&inspection->image->maps, cursor.pc);

            return (struct stack_origin){.is_own = mapping && mapping->executable};
        }

        uint64_t pc = cursor.pc;
        enum unwind_outcome outcome =
            unwind_step(&cursor, rule_at(module, pc, rules), read_word, &page);
        if (outcome == UNWIND_COMPLETE)
            return (struct stack_origin){.is_own = starts_thread(inspection->image, module, pc)};
        /*
         * If the walk has moved down, it has left a signal handler whose stack lies above the code
         * that it interrupted.
         */
        if (outcome == UNWIND_LOST || cursor.sp < sp)
            break;
    }
    return (struct stack_origin){0};
}
