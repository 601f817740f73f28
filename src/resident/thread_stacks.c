#include "resident/thread_stacks.h"

#include "inspect/control_blocks.h"

enum {
    LARGEST_GUARD = 64 << 10,
    MAX_STEPS_UPWARD = 4096,
};

static bool follows_guard(const struct proc_maps *maps, const struct proc_mapping *mapping)
{
    const struct proc_mapping *guard = mapping - 1;

    return mapping > maps->mappings.items && guard->end == mapping->start && !guard->readable &&
           !guard->inode && guard->end - guard->start <= LARGEST_GUARD;
}

/* Before Linux 6.7, a stack merges with any anonymous mapping above it, which hides its top. */
static void search_upward(struct resident_pages *pages, struct span range, span_list *stacks)
{
    uint64_t page = pages_next(pages, range.start);

    for (int count = 0; count < MAX_STEPS_UPWARD && page < range.end; count++) {
        struct thread_stack stack = control_block_find_in(pages->image, page);

        if (stack.control) {
            vector_push(stacks, stack.span);
            return;
        }
        page = pages_next(pages, page + ARCH_MIN_PAGE_BYTES);
    }
}

/* From glibc 2.42 on a guard is no mapping of its own, so one mapping can hold several stacks. */
static void search_mapping(struct resident_pages *pages, const struct proc_mapping *mapping,
                           span_list *stacks)
{
    uint64_t top = mapping->end;

    while (top > mapping->start && pages_next(pages, top - 1) == top - 1) {
        struct thread_stack stack = control_block_find_below(pages->image, top);

        if (!stack.control)
            break;
        vector_push(stacks, stack.span);
        top = stack.span.start;
    }
    if (top > mapping->start && follows_guard(&pages->image->maps, mapping))
        search_upward(pages, (struct span){mapping->start, top}, stacks);
}

span_list thread_stacks_find(struct resident_pages *pages)
{
    span_list stacks = {0};

    VECTOR_FOR_EACH(mapping, &pages->image->maps.mappings) {
        if (strcmp(mapping->path, "[stack]") == 0)
            vector_push(&stacks, (struct span){mapping->start, mapping->end});
        else if (!mapping->inode && mapping->writable && !image_should_stop(pages->image))
            search_mapping(pages, mapping, &stacks);
    }
    return stacks;
}
