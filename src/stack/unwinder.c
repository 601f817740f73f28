#include "stack/unwinder.h"

enum {
    MAX_COPIES = 1024
};

struct stack_copy {
    bool in_use;
    struct wire_stack_registers registers;
    VECTOR(const struct wire_stack_page *) pages;
    size_t saved_count; /* the first pages, which now lie in `saved` */
    struct arena saved;
    size_t last_read;
};

static void end_copy(struct stack_copy *copy)
{
    copy->in_use = false;
    copy->pages.count = copy->saved_count = copy->last_read = 0;
    arena_free(&copy->saved);
}

static struct stack_copy *find_copy(const struct unwinder *unwinder, uint32_t tid)
{
    VECTOR_FOR_EACH(copy, &unwinder->copies) {
        if ((*copy)->in_use && (*copy)->registers.header.tid == tid)
            return *copy;
    }
    return NULL;
}

static struct stack_copy *unused_copy(struct unwinder *unwinder, uint32_t tid)
{
    VECTOR_FOR_EACH(copy, &unwinder->copies) {
        if (!(*copy)->in_use)
            return *copy;
    }
    /* A copy whose call was dropped is never finished. Taking another's only cuts a stack. */
    if (unwinder->copies.count >= MAX_COPIES)
        return unwinder->copies.items[tid % MAX_COPIES];
    return vector_push(&unwinder->copies, memory_zeroed(1, sizeof(struct stack_copy)));
}

void unwinder_begin_copy(struct unwinder *unwinder, const struct wire_stack_registers *registers)
{
    uint32_t tid = registers->header.tid;
    struct stack_copy *copy = find_copy(unwinder, tid) ?: unused_copy(unwinder, tid);

    end_copy(copy);
    copy->in_use = true;
    copy->registers = *registers;
}

void unwinder_add_page(struct unwinder *unwinder, const struct wire_stack_page *page)
{
    struct stack_copy *copy = find_copy(unwinder, page->header.tid);

    if (copy)
        vector_push(&copy->pages, page);
}

void unwinder_save_pages(struct unwinder *unwinder)
{
    VECTOR_FOR_EACH(each, &unwinder->copies) {
        for (struct stack_copy *copy = *each; copy->saved_count < copy->pages.count;
             copy->saved_count++) {
            const struct wire_stack_page **page = &copy->pages.items[copy->saved_count];

            *page = arena_copy(&copy->saved, *page, sizeof(**page));
        }
    }
}

/* A walk goes upward, so the search starts at the page that was read last. */
static bool read_copy(void *stack, __u64 address, __u64 *word)
{
    struct stack_copy *copy = stack;

    for (size_t i = 0; i < copy->pages.count; i++) {
        size_t index = (copy->last_read + i) % copy->pages.count;
        const struct wire_stack_page *page = copy->pages.items[index];

        if (address - page->address <= ARCH_PAGE_BYTES - sizeof(*word)) {
            memcpy(word, page->bytes + (address - page->address), sizeof(*word));
            copy->last_read = index;
            return true;
        }
    }
    return false;
}

size_t unwinder_finish(struct unwinder *unwinder, struct address_space *space,
                       const struct wire_call *call)
{
    struct stack_copy nothing = {0};
    struct stack_copy *copy =
        call->stack_state == WIRE_STACK_MISSED ? find_copy(unwinder, call->header.tid) : NULL;
    enum unwind_outcome outcome = UNWIND_MOVED;
    size_t count = call->frame_count;

    /* Without a copy, the missed frame still gets its name and its rule. */
    if (!copy)
        copy = &nothing;

    struct unwind_cursor cursor = unwind_cursor_at(copy->registers.position);

    cursor.pc = call->missed_pc;
    memcpy(unwinder->frames, call + 1, count * sizeof(unwinder->frames[0]));
    while (outcome == UNWIND_MOVED && count < WIRE_MAX_FRAMES) {
        union unwind_rule rule = address_space_rule(space, cursor.pc);

        if (rule.frame)
            unwinder->frames[count++] = rule.frame;
        outcome = unwind_step(&cursor, rule, read_copy, copy);
    }
    if (outcome != UNWIND_COMPLETE)
        unwinder->frames[count++] = 0;

    end_copy(copy);
    return count;
}

void unwinder_free(struct unwinder *unwinder)
{
    VECTOR_FOR_EACH(copy, &unwinder->copies) {
        end_copy(*copy);
        vector_free(&(*copy)->pages);
        free(*copy);
    }
    vector_free(&unwinder->copies);
}
