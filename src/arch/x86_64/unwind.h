/* The stack walk of x86-64. Include arch/unwind.h instead of this header. */
#pragma once

/* How to find the canonical frame address (CFA): the stack pointer before the call. */
enum unwind_kind {
    UNWIND_CUT,      /* unknown */
    UNWIND_END,      /* the outermost frame */
    UNWIND_SP,       /* rsp + offset */
    UNWIND_BP,       /* rbp + offset */
    UNWIND_BX,       /* rbx + offset: the loader's lazy binding */
    UNWIND_BP_SAVED, /* stored at rbp - offset, and the caller's rbp at rbp: a realigned frame */
    UNWIND_SIGNAL,   /* a ucontext_t lies at rsp */
    UNWIND_BP_AWAY,  /* as UNWIND_BP, but it may be on another stack, even a lower one */
};

union unwind_rule {
    __u64 bits;
    struct {
        __u64 frame : 24; /* the frame's id; 0 where the address is not code */
        __u64 kind : 3;
        /* Words below the CFA (below rbp when realigned) where the register is saved, or 0. */
        __u64 bp_slot : 6;
        __u64 bx_slot : 6;
        __u64 offset_words : 25;
    };
};

enum {
    ARCH_SEEKS_RETURNS = false, /* whether unwind_find_return needs more than the outer slot */
    UNWIND_MAX_FRAME = (1 << 24) - 1,
    UNWIND_MAX_SLOT = (1 << 6) - 1,
    UNWIND_MAX_OFFSET_WORDS = (1 << 25) - 1,
    UNWIND_CONTEXT_STACK = 16, /* offsets in ucontext_t */
    UNWIND_CONTEXT_BP = 120,
    UNWIND_CONTEXT_BX = 128,
    UNWIND_CONTEXT_SP = 160,
    UNWIND_CONTEXT_PC = 168,
    /*
     * Where Go calls C, it leaves the depth of the goroutine's stack and then the goroutine above
     * the return address, at one of these two distances by its version.
     */
    UNWIND_GO_NEAR_SLOT = 8,
    UNWIND_GO_FAR_SLOT = 48,
    UNWIND_GO_SLOT_STEP = UNWIND_GO_FAR_SLOT - UNWIND_GO_NEAR_SLOT,
    UNWIND_GO_DEPTH_WORD = 0,
    UNWIND_GO_BYTES_BELOW = 8,  /* from a stack pointer down to the return address, at most */
    UNWIND_GO_CALL_BYTES = 256, /* of the function that makes the call, at most */
};

/* Where a thread is, as far as a stack walk needs to know. */
struct unwind_position {
    __u64 pc;
    __u64 sp;
    __u64 bp;
    __u64 bx;
};

struct unwind_cursor {
    __u64 pc; /* inside the call instruction, or at the instruction that a signal interrupted */
    __u64 sp;
    struct unwind_register bp;
    struct unwind_register bx;
};

/* The address that a return address stands for. */
ARCH_INLINE __u64 unwind_code_address(__u64 word)
{
    return word;
}

/* For a function that begins by pushing rbp and pointing it there. */
ARCH_INLINE union unwind_rule unwind_frame_pointer_rule(void)
{
    return (union unwind_rule){.kind = UNWIND_BP, .bp_slot = 2, .offset_words = 2};
}

/* The same, where the function may have switched stacks since, as Go's runtime does. */
ARCH_INLINE union unwind_rule unwind_switching_rule(void)
{
    union unwind_rule rule = unwind_frame_pointer_rule();

    rule.kind = UNWIND_BP_AWAY;
    return rule;
}

/* For one that has saved rbp first, and has this many bytes below its return address. */
ARCH_INLINE union unwind_rule unwind_sized_rule(__u64 bytes)
{
    if (!bytes || bytes % 8 || bytes / 8 >= UNWIND_MAX_OFFSET_WORDS)
        return (union unwind_rule){.kind = UNWIND_CUT};
    return (union unwind_rule){.kind = UNWIND_SP, .bp_slot = 2, .offset_words = bytes / 8 + 1};
}

ARCH_INLINE struct unwind_cursor unwind_cursor_at(struct unwind_position position)
{
    return (struct unwind_cursor){position.pc, position.sp, {position.bp, 0}, {position.bx, 0}};
}

/* Notes where a cursor is, and reads the registers that it knows only by their place. */
ARCH_INLINE void unwind_save_position(const struct unwind_cursor *cursor,
                                      struct unwind_position *position, unwind_reader *read,
                                      void *stack)
{
    *position =
        (struct unwind_position){cursor->pc, cursor->sp, cursor->bp.value, cursor->bx.value};
    if (cursor->bp.saved_at)
        read(stack, cursor->bp.saved_at, &position->bp);
    if (cursor->bx.saved_at)
        read(stack, cursor->bx.saved_at, &position->bx);
}

ARCH_INLINE void unwind_note_saved(struct unwind_cursor *cursor, union unwind_rule rule,
                                   __u64 slots)
{
    if (rule.bp_slot)
        cursor->bp.saved_at = slots - (__u64)rule.bp_slot * 8;
    if (rule.bx_slot)
        cursor->bx.saved_at = slots - (__u64)rule.bx_slot * 8;
}

ARCH_INLINE enum unwind_outcome unwind_leave_signal(struct unwind_cursor *cursor,
                                                    unwind_reader *read, void *stack)
{
    __u64 context = cursor->sp;

    cursor->bp.saved_at = context + UNWIND_CONTEXT_BP;
    cursor->bx.saved_at = context + UNWIND_CONTEXT_BX;
    if (!read(stack, context + UNWIND_CONTEXT_SP, &cursor->sp) ||
        !read(stack, context + UNWIND_CONTEXT_PC, &cursor->pc))
        return UNWIND_LOST;
    return UNWIND_MOVED;
}

/* Moves the cursor from the frame that `rule` describes to its caller. */
ARCH_INLINE enum unwind_outcome unwind_step(struct unwind_cursor *cursor, union unwind_rule rule,
                                            unwind_reader *read, void *stack)
{
    __u64 offset = (__u64)rule.offset_words * 8;
    __u64 cfa = cursor->sp + offset;
    __u64 slots = cfa;

    if (rule.kind != UNWIND_SP) {
        if (rule.kind == UNWIND_END)
            return UNWIND_COMPLETE;
        if (rule.kind == UNWIND_SIGNAL)
            return unwind_leave_signal(cursor, read, stack);
        struct unwind_register *base = rule.kind == UNWIND_BX ? &cursor->bx : &cursor->bp;
        if (rule.kind == UNWIND_CUT || !unwind_register_load(base, read, stack))
            return UNWIND_LOST;
        slots = cfa = base->value + offset;
        if (rule.kind == UNWIND_BP_SAVED) {
            slots = base->saved_at = base->value;
            if (!read(stack, slots - offset, &cfa))
                return UNWIND_LOST;
        }
    }
    unwind_note_saved(cursor, rule, slots);
    if ((cfa <= cursor->sp && rule.kind != UNWIND_BP_AWAY) || !read(stack, cfa - 8, &cursor->pc))
        return UNWIND_LOST;
    cursor->sp = cfa;
    cursor->pc--;
    return UNWIND_MOVED;
}

/* The bytes from the stack pointer up to the caller's, or 0 if that takes more to know. */
ARCH_INLINE __u64 unwind_fixed_size(union unwind_rule rule)
{
    return rule.kind == UNWIND_SP ? (__u64)rule.offset_words * 8 : 0;
}

/*
 * A shorter unwind_step for the commonest frames. It works on `pc` and `sp` in place of the
 * cursor's, so that a loop can keep those in registers. If it returns false, unwind_step must take
 * this step.
 */
ARCH_INLINE bool unwind_plain_step(struct unwind_cursor *cursor, union unwind_rule rule, __u64 *pc,
                                   __u64 *sp, unwind_reader *read, void *stack)
{
    __u64 cfa = *sp;

    if (rule.kind != UNWIND_SP &&
        (rule.kind != UNWIND_BP || !read(stack, cursor->bp.saved_at, &cfa)))
        return false;
    cfa += (__u64)rule.offset_words * 8;
    if (cfa <= *sp || !read(stack, cfa - 8, pc))
        return false;
    unwind_note_saved(cursor, rule, cfa);
    *sp = cfa;
    --*pc;
    return true;
}

/* For a frame of fixed size: the words from its return address up to its caller's stack pointer. */
ARCH_INLINE __u64 unwind_return_depth(union unwind_rule rule ARCH_UNUSED)
{
    return 1;
}

/*
 * What lies in the place of the return address of the `outer` call, now that the thread is at the
 * start or the end of the `present` one. It is 0 if that is not found. Where it has to be sought,
 * any address within `spread` bytes above the outer call's counts as that.
 */
ARCH_INLINE __u64 unwind_find_return(const struct unwind_call *outer, __u64 spread ARCH_UNUSED,
                                     const struct unwind_call *present ARCH_UNUSED,
                                     unwind_reader *read, void *stack)
{
    __u64 word;

    return read(stack, outer->slot, &word) ? word : 0;
}

/* ---- for arch/walked_frame.h ---- */

struct walked_frame {
    __u64 return_address;
    __u32 depth;
    __u16 base_slot;
    __u16 base_height;
};

ARCH_INLINE struct walked_frame walked_frame_at(__u64 pc, __u32 depth,
                                                union unwind_rule rule ARCH_UNUSED)
{
    return (struct walked_frame){pc + 1, depth, 0, 0};
}

/* The words from the place of its return address up to its stack pointer. */
ARCH_INLINE __u64 walked_frame_return_depth(const struct walked_frame *frame ARCH_UNUSED)
{
    return 1;
}

ARCH_INLINE const struct unwind_register *unwind_base_register(const struct unwind_cursor *cursor)
{
    return &cursor->bp;
}

ARCH_INLINE enum unwind_base unwind_base_of(union unwind_rule rule)
{
    return rule.kind <= UNWIND_SP         ? UNWIND_BASE_UNUSED
           : rule.kind == UNWIND_BP       ? UNWIND_BASE_USED
           : rule.kind == UNWIND_BP_SAVED ? UNWIND_BASE_REALIGNED
                                          : UNWIND_BASE_UNUSUAL;
}
