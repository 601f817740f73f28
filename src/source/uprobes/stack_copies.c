#include "source/uprobes/stack_copies.h"

enum {
    MAX_COPIES = 1024
};

_Static_assert((int)WIRE_MAX_FRAMES == (int)STACK_MAX_FRAMES, "both walks end at the same depth");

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

static struct stack_copy *find_copy(const struct stack_copies *copies, uint32_t tid)
{
    VECTOR_FOR_EACH(copy, &copies->all) {
        if ((*copy)->in_use && (*copy)->registers.header.tid == tid)
            return *copy;
    }
    return NULL;
}

static struct stack_copy *unused_copy(struct stack_copies *copies, uint32_t tid)
{
    VECTOR_FOR_EACH(copy, &copies->all) {
        if (!(*copy)->in_use)
            return *copy;
    }
    /* A copy whose call was dropped is never finished. Taking another's only cuts a stack. */
    if (copies->all.count >= MAX_COPIES)
        return copies->all.items[tid % MAX_COPIES];
    return vector_push(&copies->all, memory_zeroed(1, sizeof(struct stack_copy)));
}

void stack_copies_begin(struct stack_copies *copies, const struct wire_stack_registers *registers)
{
    uint32_t tid = registers->header.tid;
    struct stack_copy *copy = find_copy(copies, tid) ?: unused_copy(copies, tid);

    end_copy(copy);
    copy->in_use = true;
    copy->registers = *registers;
}

void stack_copies_add_page(struct stack_copies *copies, const struct wire_stack_page *page)
{
    struct stack_copy *copy = find_copy(copies, page->header.tid);

    if (copy)
        vector_push(&copy->pages, page);
}

void stack_copies_save_pages(struct stack_copies *copies)
{
    VECTOR_FOR_EACH(each, &copies->all) {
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

        if (address - page->address <= ARCH_MIN_PAGE_BYTES - sizeof(*word)) {
            memcpy(word, page->bytes + (address - page->address), sizeof(*word));
            copy->last_read = index;
            return true;
        }
    }
    return false;
}

void stack_copies_finish_walk(struct stack_copies *copies, const struct wire_call *call,
                              struct address_space *space, struct walked_stack *walked)
{
    struct stack_copy nothing = {0};
    struct stack_copy *copy =
        call->stack_state == WIRE_STACK_MISSED ? find_copy(copies, call->header.tid) : NULL;

    /* Without a copy, the missed frame still gets its name and its rule. */
    if (!copy)
        copy = &nothing;

    struct unwind_cursor cursor = unwind_cursor_at(copy->registers.position);
    cursor.pc = call->missed_pc;
    unwinder_walk(cursor, read_copy, copy, space, walked);
    end_copy(copy);
}

void stack_copies_free(struct stack_copies *copies)
{
    VECTOR_FOR_EACH(copy, &copies->all) {
        end_copy(*copy);
        vector_free(&(*copy)->pages);
        free(*copy);
    }
    vector_free(&copies->all);
}
