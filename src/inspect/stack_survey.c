#include "inspect/stack_survey.h"

#include <sys/param.h>

#include "inspect/stack_origin.h"

enum {
    CONTROL_BLOCK_ALIGNMENT = 64,
    CONTROL_BLOCK_REACH = 2 * ARCH_PAGE_BYTES, /* from the top of its stack */
    SMALLEST_STACK = 8192,
};

struct surveying {
    struct inspection *inspection;
    struct stack_survey survey;
    known_rules rules;      /* for stack_origin_find */
    word_set live_controls; /* the thread pointers of the threads that exist */
    bool knows_all_threads;
};

/*
 * glibc and musl put a thread's control block at the top of its stack, and note the stack's start
 * and size in it. That pair is known by its values, so its place does not matter.
 */
static struct span stack_of_control_block(struct inspection *inspection, uint64_t control)
{
    uint64_t words[ARCH_PAGE_BYTES / 8];
    size_t count = ARRAY_LENGTH(words);

    if (!inspection_read(inspection, control, words, sizeof(words))) {
        count -= control % ARCH_PAGE_BYTES / 8;
        if (!inspection_read(inspection, control, words, count * 8))
            return (struct span){0};
    }
    for (size_t i = 1; i + 1 < count; i++) {
        struct span stack = {words[i], words[i] + words[i + 1]};

        if (stack.start && stack.start < control - SMALLEST_STACK && stack.end > control &&
            stack.end - control <= CONTROL_BLOCK_REACH &&
            proc_maps_find(&inspection->maps, stack.start))
            return stack;
    }
    return (struct span){0};
}

/* A child that another thread has forked runs on that thread's stack. */
static struct span own_stack(struct inspection *inspection, const struct paused_thread *thread)
{
    struct span stack = stack_of_control_block(inspection, thread->thread_pointer);

    VECTOR_FOR_EACH(mapping, &inspection->maps.mappings) {
        if (stack.end || thread->tid != inspection->pid)
            break;
        if (strcmp(mapping->path, "[stack]") == 0)
            stack = (struct span){mapping->start, mapping->end};
    }
    return stack;
}

/* libc's wrappers of system calls keep nothing below the stack pointer, but other code may. */
static uint64_t lowest_in_use(const struct inspection *inspection,
                              const struct paused_thread *thread)
{
    bool is_tidy = thread->is_at_milestone ||
                   (thread->is_in_call && stack_origin_is_in_libc(inspection, thread->position.pc));

    return thread->position.sp - (is_tidy ? 0 : red_zone_bytes);
}

/* A fiber's or a signal's stack can be a local variable, with live frames below it. */
static void survey_thread(struct surveying *surveying, const struct paused_thread *thread)
{
    struct inspection *inspection = surveying->inspection;
    struct stack_survey *survey = &surveying->survey;
    struct span own = own_stack(inspection, thread);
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
        (struct span){present.start, MAX(present.start, lowest_in_use(inspection, thread))});
}

/* glibc's control block points at itself, in its first word and in its third. */
static uint64_t find_control_block(struct inspection *inspection, uint64_t top)
{
    uint64_t page = top - ARCH_PAGE_BYTES;
    uint64_t words[ARCH_PAGE_BYTES / 8];

    if (!inspection_read(inspection, page, words, sizeof(words)))
        return 0;
    for (size_t i = 0; i < ARRAY_LENGTH(words); i += CONTROL_BLOCK_ALIGNMENT / 8) {
        if (words[i] == page + i * 8 && words[i + 2] == words[i])
            return words[i];
    }
    return 0;
}

/* The newer kind of guard page seems to exist, but cannot be read. */
static bool is_guard(struct inspection *inspection, uint64_t page)
{
    const struct proc_mapping *mapping = proc_maps_find(&inspection->maps, page);
    uint64_t word;

    return (mapping && !mapping->readable) ||
           (inspection_has_page(inspection, page) &&
            !inspection_read(inspection, page, &word, sizeof(word)));
}

/*
 * glibc keeps the stacks of ended threads for new ones. From 2.42 on their guard pages are no
 * mappings of their own, so one mapping can hold several stacks. A stack without a guard is the
 * program's own memory, which it may be using for something else by now.
 */
static void survey_ended_threads(struct surveying *surveying, struct span range)
{
    struct inspection *inspection = surveying->inspection;

    for (uint64_t top = range.end; top >= range.start + SMALLEST_STACK;) {
        uint64_t control = find_control_block(inspection, top);
        struct span stack =
            control ? stack_of_control_block(inspection, control) : (struct span){0};

        if (stack.end != top || stack.start % ARCH_PAGE_BYTES)
            return;
        if (!word_map_find(&surveying->live_controls, control) && is_guard(inspection, stack.start))
            vector_push(&surveying->survey.dead, (struct span){stack.start, control});
        top = stack.start;
    }
}

struct stack_survey stack_survey_take(struct inspection *inspection, const span_list *mapped)
{
    struct surveying surveying = {.inspection = inspection, .knows_all_threads = true};

    VECTOR_FOR_EACH(thread, &pause_threads(inspection->pause)->threads) {
        surveying.knows_all_threads &=
            thread->is_still || thread->has_ended || thread->tid == inspection->pid;
        if (!thread->is_still || inspection_should_stop(inspection))
            continue;
        survey_thread(&surveying, thread);
        if (thread->thread_pointer)
            word_map_obtain(&surveying.live_controls, thread->thread_pointer);
    }
    VECTOR_FOR_EACH(mapping, &inspection->maps.mappings) {
        if (surveying.knows_all_threads && !mapping->inode && mapping->writable &&
            !inspection_should_stop(inspection))
            survey_ended_threads(&surveying, (struct span){mapping->start, mapping->end});
    }
    /* Before Linux 6.7, a stack merges with any anonymous mapping above it, which hides its top. */
    VECTOR_FOR_EACH(range, mapped) {
        const struct proc_mapping *lowest = proc_maps_find(&inspection->maps, range->start);

        if (surveying.knows_all_threads && lowest && !lowest->readable &&
            range->end % ARCH_PAGE_BYTES == 0 && !inspection_should_stop(inspection))
            survey_ended_threads(&surveying, *range);
    }
    word_map_free(&surveying.rules);
    word_map_free(&surveying.live_controls);
    span_list_merge(&surveying.survey.dead);
    return surveying.survey;
}
