#include "inspect/stack_survey.h"

#include <sys/param.h>

#include "inspect/control_blocks.h"
#include "inspect/stack_origin.h"
#include "stack/thread_layout.h"

struct surveying {
    const struct inspection *inspection;
    struct stack_survey survey;
    known_rules rules; /* for stack_origin_find */
    struct thread_layout layout;
    span_list live_threads; /* a byte at the thread pointer of each that exists */
    bool knows_all_threads;
};

/* A child that another thread has forked runs on that thread's stack. */
static struct span own_stack(const struct surveying *surveying, const struct thread_state *thread)
{
    const struct process_image *image = surveying->inspection->image;
    struct span stack =
        control_block_stack(image, thread->thread_pointer + (uint64_t)surveying->layout.record);

    VECTOR_FOR_EACH(mapping, &image->maps.mappings) {
        if (stack.end || thread->tid != image->pid)
            break;
        if (strcmp(mapping->path, "[stack]") == 0)
            stack = (struct span){mapping->start, mapping->end};
    }
    return stack;
}

/* libc's wrappers of system calls keep nothing below the stack pointer, but other code may. */
static uint64_t lowest_in_use(const struct process_image *image, const struct thread_state *thread)
{
    bool is_tidy = thread->is_at_milestone ||
                   (thread->is_in_call && stack_origin_is_in_libc(image, thread->position.pc));

    return thread->position.sp - (is_tidy ? 0 : ARCH_RED_ZONE_BYTES);
}

/* A fiber's or a signal's stack can be a local variable, with live frames below it. */
static void survey_thread(struct surveying *surveying, const struct thread_state *thread)
{
    const struct inspection *inspection = surveying->inspection;
    struct stack_survey *survey = &surveying->survey;
    struct span own = own_stack(surveying, thread);
    struct span present = side_stacks_for_signals(inspection->side_stacks, thread->tid);
    uint64_t sp = thread->position.sp;

    if (!span_holds(present, sp)) {
        struct stack_origin origin = stack_origin_find(inspection, thread, &surveying->rules);

        present = origin.is_own ? own : origin.fiber;
    }
    vector_push(&survey->stacks, (struct root_area){own, ROOT_STACK, thread->tid, false});
    if (!span_holds(present, sp))
        return;
    vector_push(&survey->stacks, (struct root_area){present, ROOT_STACK, thread->tid, false});
    vector_push(
        &survey->dead,
        (struct span){present.start, MAX(present.start, lowest_in_use(inspection->image, thread))});
}

/* The newer kind of guard page seems to exist, but cannot be read. */
static bool is_guard(const struct process_image *image, uint64_t page)
{
    const struct proc_mapping *mapping = proc_maps_find(&image->maps, page);
    uint64_t word;

    return (mapping && !mapping->readable) || (image->has_page(image->memory.context, page) &&
                                               !image_peek(image, page, &word, sizeof(word)));
}

/*
 * glibc keeps the stacks of ended threads for new ones. From 2.42 on their guard pages are no
 * mappings of their own, so one mapping can hold several stacks. A stack without a guard is the
 * program's own memory, which it may be using for something else by now.
 */
static void survey_ended_threads(struct surveying *surveying, struct span range)
{
    const struct process_image *image = surveying->inspection->image;

    for (uint64_t top = range.end; top > range.start;) {
        struct thread_stack stack = control_block_find_below(image, top);
        const struct span *live = span_list_from(&surveying->live_threads, stack.control);

        if (stack.control && !(live && live->start < top) && is_guard(image, stack.span.start))
            vector_push(&surveying->survey.dead, (struct span){stack.span.start, stack.control});
        top = stack.span.start;
    }
}

struct stack_survey stack_survey_take(const struct inspection *inspection,
                                      const mapping_list *mapped)
{
    struct surveying surveying = {.inspection = inspection,
                                  .layout = thread_layout_find(inspection->image->code),
                                  .knows_all_threads = true};

    VECTOR_FOR_EACH(thread, &inspection->image->threads) {
        surveying.knows_all_threads &=
            thread->is_still || thread->has_ended || thread->tid == inspection->image->pid;
        if (!thread->is_still || image_should_stop(inspection->image))
            continue;
        survey_thread(&surveying, thread);
        if (thread->thread_pointer)
            vector_push(&surveying.live_threads,
                        (struct span){thread->thread_pointer, thread->thread_pointer + 1});
    }
    span_list_merge(&surveying.live_threads);
    VECTOR_FOR_EACH(mapping, &inspection->image->maps.mappings) {
        if (surveying.knows_all_threads && !mapping->inode && mapping->writable &&
            !image_should_stop(inspection->image))
            survey_ended_threads(&surveying, (struct span){mapping->start, mapping->end});
    }
    /* Before Linux 6.7, a stack merges with any anonymous mapping above it, which hides its top. */
    VECTOR_FOR_EACH(each, mapped) {
        const struct span *range = &each->span;
        const struct proc_mapping *lowest = proc_maps_find(&inspection->image->maps, range->start);

        if (surveying.knows_all_threads && lowest && !lowest->readable &&
            range->end % ARCH_MIN_PAGE_BYTES == 0 && !image_should_stop(inspection->image))
            survey_ended_threads(&surveying, *range);
    }
    word_map_free(&surveying.rules);
    vector_free(&surveying.live_threads);
    span_list_merge(&surveying.survey.dead);
    return surveying.survey;
}
