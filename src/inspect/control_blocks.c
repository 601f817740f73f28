#include "inspect/control_blocks.h"

#include "arch/threads.h"

enum {
    SMALLEST_STACK = 8192,
    MARK_WORDS = 3, /* for arch_is_control_block */
};

/* The start and the size are known by their values, so their place does not matter. */
struct span control_block_stack(const struct process_image *image, uint64_t control)
{
    uint64_t words[ARCH_MIN_PAGE_BYTES / 8];
    size_t count = ARRAY_LENGTH(words);

    if (!image_peek(image, control, words, sizeof(words))) {
        count -= control % ARCH_MIN_PAGE_BYTES / 8;
        if (!image_peek(image, control, words, count * 8))
            return (struct span){0};
    }
    for (size_t i = 1; i + 1 < count; i++) {
        struct span stack = {words[i], words[i] + words[i + 1]};

        if (stack.start && stack.start < control - SMALLEST_STACK && stack.end > control &&
            stack.end - control <= ARCH_RECORD_REACH && proc_maps_find(&image->maps, stack.start))
            return stack;
    }
    return (struct span){0};
}

struct thread_stack control_block_find_in(const struct process_image *image, uint64_t page)
{
    uint64_t words[ARCH_MIN_PAGE_BYTES / 8 + MARK_WORDS] = {0};

    if (!image_peek(image, page, words, ARCH_MIN_PAGE_BYTES))
        return (struct thread_stack){0};
    for (uint64_t at = 0; at < ARCH_MIN_PAGE_BYTES; at += ARCH_RECORD_ALIGNMENT) {
        if (!arch_is_control_block(&words[at / 8], page + at))
            continue;

        struct span stack = control_block_stack(image, page + at);
        if (stack.end && stack.end - page <= ARCH_USUAL_RECORD_REACH &&
            (stack.start | stack.end) % ARCH_MIN_PAGE_BYTES == 0)
            return (struct thread_stack){stack, page + at};
    }
    return (struct thread_stack){0};
}

struct thread_stack control_block_find_below(const struct process_image *image, uint64_t top)
{
    for (uint64_t depth = ARCH_MIN_PAGE_BYTES; depth <= ARCH_USUAL_RECORD_REACH;
         depth += ARCH_MIN_PAGE_BYTES) {
        /* The mapping below may be a device's, which even a read can disturb. */
        if (proc_maps_find(&image->maps, top - depth) != proc_maps_find(&image->maps, top - 1))
            break;

        struct thread_stack stack = control_block_find_in(image, top - depth);

        if (stack.span.end == top)
            return stack;
    }
    return (struct thread_stack){0};
}
