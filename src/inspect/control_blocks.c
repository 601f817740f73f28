#include "inspect/control_blocks.h"

#include "arch/threads.h"

enum {
    CONTROL_BLOCK_ALIGNMENT = 64,
    CONTROL_BLOCK_REACH = 2 * ARCH_PAGE_BYTES, /* from the top of its stack */
    SMALLEST_STACK = 8192,
};

/* The start and the size are known by their values, so their place does not matter. */
struct span control_block_stack(const struct process_image *image, uint64_t control)
{
    uint64_t words[ARCH_PAGE_BYTES / 8];
    size_t count = ARRAY_LENGTH(words);

    if (!image_peek(image, control, words, sizeof(words))) {
        count -= control % ARCH_PAGE_BYTES / 8;
        if (!image_peek(image, control, words, count * 8))
            return (struct span){0};
    }
    for (size_t i = 1; i + 1 < count; i++) {
        struct span stack = {words[i], words[i] + words[i + 1]};

        if (stack.start && stack.start < control - SMALLEST_STACK && stack.end > control &&
            stack.end - control <= CONTROL_BLOCK_REACH && proc_maps_find(&image->maps, stack.start))
            return stack;
    }
    return (struct span){0};
}

/* Returns the address of a control block in the page below `top`, or 0. */
static uint64_t find_control_block(const struct process_image *image, uint64_t top)
{
    uint64_t page = top - ARCH_PAGE_BYTES;
    uint64_t words[ARCH_PAGE_BYTES / 8];

    if (!image_peek(image, page, words, sizeof(words)))
        return 0;
    for (size_t i = 0; i < ARRAY_LENGTH(words); i += CONTROL_BLOCK_ALIGNMENT / 8) {
        if (arch_is_control_block(&words[i], page + i * 8))
            return page + i * 8;
    }
    return 0;
}

struct thread_stack control_block_find_below(const struct process_image *image, uint64_t top)
{
    uint64_t control = find_control_block(image, top);
    struct span stack = control ? control_block_stack(image, control) : (struct span){0};

    return stack.end == top && stack.start % ARCH_PAGE_BYTES == 0
               ? (struct thread_stack){stack, control}
               : (struct thread_stack){0};
}
