#include "gate/recorder/stacks.h"

enum {
    LESSON_BYTES = 4096,
    MAX_COPY_BYTES = 1 << 20,
    FOREIGN_COPY_BYTES = 64 << 10, /* for a coroutine's stack, whose top is not known */
    MIN_PIECE_WORDS = 64,
};

enum walk_end {
    WALK_DONE,
    WALK_MISSED,  /* the cursor is at the frame whose rule is missing */
    WALK_UNUSUAL, /* it must be done again, the slow way */
};

/* All from `start` up to `end` can be read. */
struct readable {
    const struct room *room;
    uint64_t start;
    uint64_t end;
    uint64_t page; /* and so can this one */
};

ALWAYS_INLINE bool read_own(void *stack, __u64 address, __u64 *word)
{
    const struct readable *readable = stack;

    if (SELDOM(address - readable->start > readable->end - readable->start - 8))
        return false;
    *word = *(const volatile uint64_t *)address;
    return true;
}

static bool read_anywhere(void *stack, __u64 address, __u64 *word)
{
    struct readable *readable = stack;
    uint64_t page = address - address % ARCH_MIN_PAGE_BYTES;

    if (readable->end && read_own(stack, address, word))
        return true;
    if (address % 8 || (page != readable->page && !system_can_read(readable->room, address)))
        return false;
    readable->page = page;
    *word = *(const volatile uint64_t *)address;
    return true;
}

/* Returns the index of the first frame from `index` on that is no longer there. */
ALWAYS_INLINE size_t confirm_frames(struct lane *lane, size_t index,
                                    const struct unwind_cursor *cursor, struct readable *readable)
{
    const uint64_t end = readable->end;

    for (struct walked_frame *frame = &lane->frames[index]; frame->depth; frame++) {
        uint64_t sp = end - frame->depth;
        /* The cursor has the return address of the first, whose callee is a new one. */
        uint64_t difference =
            frame == &lane->frames[index] ? 0 : walked_frame_difference(frame, end);

        if (SELDOM(difference | frame->base_slot) &&
            (difference || !walked_frame_confirm_base(frame, sp, cursor, read_own, readable)))
            return (size_t)(frame - lane->frames);
    }
    return WIRE_MAX_FRAMES;
}

/* The last of the lane's frames has the depth 0, and ends each search. */
ALWAYS_INLINE enum walk_end walk_own_stack(struct lane *lane, struct unwind_cursor *cursor,
                                           struct walk_result *result)
{
    const struct buffer *buffer = room_buffer(lane->room);
    struct readable readable = {NULL, cursor->sp - 8, lane->stack_end, 0};
    uint32_t mask = rule_mask_of(buffer);
    enum unwind_outcome outcome = UNWIND_MOVED;
    size_t old = lane->innermost;
    size_t added = 0;

    /* It is remembered again only once the record has been sent. */
    lane_forget_stack(lane);
    while (outcome == UNWIND_MOVED) {
        uint32_t depth = (uint32_t)(readable.end - cursor->sp);
        union unwind_rule rule;

        while (lane->frames[old].depth > depth)
            old++;
        if (lane->frames[old].depth == depth &&
            lane->frames[old].return_address == cursor->pc + 1) {
            size_t changed = confirm_frames(lane, old, cursor, &readable);

            if (USUALLY(changed == WIRE_MAX_FRAMES && old < WIRE_MAX_FRAMES)) {
                result->kept = (uint16_t)(WIRE_MAX_FRAMES - old);
                result->added = (uint16_t)added;
                result->stack = RECORD_HAS_STACK | (lane->is_cut ? RECORD_STACK_IS_CUT : 0);
                return WALK_DONE;
            }
            old = changed + (changed < WIRE_MAX_FRAMES);
        }
        if (SELDOM(added == old && old++ == WIRE_MAX_FRAMES))
            return WALK_UNUSUAL;
        if (SELDOM(!find_rule(buffer, mask, cursor->pc, &rule))) {
            result->added = (uint16_t)added;
            lane->innermost = (uint16_t)old;
            return awaited_at(cursor->pc + 1) ? WALK_UNUSUAL : WALK_MISSED;
        }

        struct walked_frame *frame = &lane->frames[added++];
        *frame = walked_frame_at(cursor->pc, depth, rule);
        if (SELDOM(!walked_frame_note_base(frame, cursor, rule, read_own, &readable)))
            return WALK_UNUSUAL;
        outcome = unwind_step(cursor, rule, read_own, &readable);
        if (SELDOM(outcome == UNWIND_LOST && rule.kind != UNWIND_CUT))
            return WALK_UNUSUAL;
    }
    result->added = (uint16_t)added;
    result->stack = RECORD_HAS_STACK | (outcome == UNWIND_LOST ? RECORD_STACK_IS_CUT : 0);
    return WALK_DONE;
}

/* `sp` is the one that the thread has now. Nothing is known of the stack below it. */
static struct readable readable_above(const struct lane *lane, uint64_t sp)
{
    bool is_own = is_on_own_stack(lane, sp);

    return (struct readable){lane->room, is_own ? sp - 8 : 0, is_own ? lane->stack_end : 0,
                             (sp - 8) - (sp - 8) % ARCH_MIN_PAGE_BYTES};
}

COLD static enum walk_end walk_anywhere(struct lane *lane, struct unwind_cursor *cursor,
                                        struct walk_result *result)
{
    const struct buffer *buffer = room_buffer(lane->room);
    struct readable readable = readable_above(lane, cursor->sp);
    enum unwind_outcome outcome = UNWIND_MOVED;
    union unwind_rule rule;

    lane_forget_stack(lane);
    result->added = 0;
    while (outcome == UNWIND_MOVED && result->added < WIRE_MAX_FRAMES) {
        const struct awaited_call *call = awaited_at(cursor->pc + 1);

        if (call)
            cursor->pc = call->return_address - 1;
        if (!find_rule(buffer, rule_mask_of(buffer), cursor->pc, &rule))
            return WALK_MISSED;
        lane->frames[result->added++].return_address = cursor->pc + 1;
        outcome = unwind_step(cursor, rule, read_anywhere, &readable);
    }
    result->stack = RECORD_HAS_STACK | RECORD_STACK_IS_APART |
                    (outcome == UNWIND_COMPLETE ? 0 : RECORD_STACK_IS_CUT);
    return WALK_DONE;
}

/*
 * Returns how far it got. A copy reaches further than a walk would. Up to `owned_end` it may meet a
 * guard page, and beyond that the memory of other threads.
 */
static uint64_t send_piece(struct lane *lane, uint64_t start, uint64_t owned_end, uint64_t end)
{
    struct record *place = writer_find_room(lane, MIN_PIECE_WORDS);
    uint64_t room = place ? 8 * (uint64_t)(CHUNK_WORDS - RECORD_WORDS - lane->filled) : 0;
    uint64_t size = (start < owned_end && owned_end < end ? owned_end : end) - start;

    size = size < room ? size : room;
    if (size)
        size = start < owned_end ? system_copy(lane->room, place + 1, start, size, false)
                                 : system_copy_unowned(lane->room, place + 1, start, size);
    if (size / 8)
        writer_send_part(lane, place,
                         (struct record){.type = RECORD_STACK_PIECE,
                                         .address = start,
                                         .words = (uint16_t)(size / 8)});
    return start + size / 8 * 8;
}

/* Without the words, memtrace still learns the rule of the first frame. */
static bool send_copy(struct lane *lane, const struct unwind_position *caller,
                      const struct unwind_cursor *cursor, uint64_t bytes)
{
    struct readable readable = readable_above(lane, caller->sp);
    struct record *place = writer_find_room(lane, sizeof(struct unwind_position) / 8);
    uint64_t start = (cursor->sp - ARCH_RED_ZONE_BYTES) & ~UINT64_C(7);
    uint64_t end = cursor->sp + bytes;

    if (!place)
        return false;
    unwind_save_position(cursor, (struct unwind_position *)(place + 1), read_anywhere, &readable);
    writer_send_part(
        lane, place,
        (struct record){.type = RECORD_STACK_START, .words = sizeof(struct unwind_position) / 8});
    if (start < caller->sp - 8 && cursor->sp >= caller->sp)
        start = caller->sp - 8;

    uint64_t owned_end = (cursor->sp | (ARCH_MIN_PAGE_BYTES - 1)) + 1;
    if (is_on_own_stack(lane, cursor->sp)) {
        owned_end = lane->stack_end;
        end = end < owned_end ? end : owned_end;
    }
    for (uint64_t reached;
         start < end && (lane->room->settings.may_wait || !writer_is_crowded(lane));
         start = reached) {
        reached = send_piece(lane, start, owned_end, end);
        if (reached == start)
            break;
    }
    return true;
}

static void await_lesson(struct lane *lane, const struct unwind_position *caller,
                         const struct unwind_cursor *cursor)
{
    struct record *place =
        send_copy(lane, caller, cursor, LESSON_BYTES) ? writer_find_room(lane, 0) : NULL;

    if (place) {
        uint64_t order = writer_send(
            lane, place, &(struct record){.type = RECORD_LESSON, .flags = WIRE_AWAITED});

        writer_await(writer_ask(lane, order, NULL, 0, 0), 0);
    }
}

ALWAYS_INLINE void note_bases(struct lane *lane, const struct walk_result *result)
{
    size_t first_kept = WIRE_MAX_FRAMES - result->kept;
    size_t count = result->added;

    if (lane->last_base >= first_kept)
        return;
    while (count && !lane->frames[count - 1].base_slot)
        count--;
    lane->last_base = count ? (uint16_t)(first_kept - result->added + count - 1) : 0;
}

ALWAYS_INLINE enum walk_end walk_quickly(struct lane *lane, struct unwind_cursor *cursor,
                                         struct walk_result *result)
{
    uint32_t edition = LOAD_ACQUIRE(room_buffer(lane->room)->edition);

    if (SELDOM(lane->edition != edition)) {
        lane_forget_stack(lane);
        lane->edition = edition;
    }
    result->edition = (uint16_t)edition;
    if (SELDOM(!is_on_own_stack(lane, cursor->sp)))
        return WALK_UNUSUAL;

    enum walk_end end = walk_own_stack(lane, cursor, result);
    if (end == WALK_DONE)
        note_bases(lane, result);
    return end;
}

/* Waiting for a rule is cheaper than copying the same stack until memtrace has caught up. */
COLD static struct walk_result walk_slowly(struct lane *lane, const struct unwind_position *caller,
                                           enum walk_end end, struct unwind_cursor cursor,
                                           struct walk_result result)
{
    for (uint64_t asked = 0;;) {
        if (end == WALK_UNUSUAL) {
            cursor = unwind_cursor_at(*caller);
            end = walk_anywhere(lane, &cursor, &result);
        }
        if (end == WALK_DONE)
            return result;
        if (!lane->room->settings.may_wait || asked == cursor.pc)
            break;
        asked = cursor.pc;
        await_lesson(lane, caller, &cursor);
        cursor = unwind_cursor_at(*caller);
        end = walk_quickly(lane, &cursor, &result);
    }

    uint64_t bytes = is_on_own_stack(lane, cursor.sp) ? MAX_COPY_BYTES : FOREIGN_COPY_BYTES;
    result.stack =
        RECORD_HAS_STACK | RECORD_STACK_IS_APART |
        (send_copy(lane, caller, &cursor, bytes) ? RECORD_STACK_GOES_ON : RECORD_STACK_IS_CUT);
    system_ring(lane->room);
    return result;
}

struct walk_result stacks_walk(struct lane *lane, const struct unwind_position *caller)
{
    struct unwind_cursor cursor = unwind_cursor_at(*caller);
    struct walk_result result = {0};
    enum walk_end end = walk_quickly(lane, &cursor, &result);

    return USUALLY(end == WALK_DONE) ? result : walk_slowly(lane, caller, end, cursor, result);
}
