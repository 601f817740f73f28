/* The stack walk of arm64. Include arch/unwind.h instead of this header. */
#pragma once

#ifdef __bpf__
#include "wire/machine.h"
#endif

/* How to find the canonical frame address (CFA): the stack pointer before the call. */
enum unwind_kind {
    UNWIND_CUT,     /* unknown */
    UNWIND_END,     /* the outermost frame */
    UNWIND_SP,      /* sp + offset */
    UNWIND_FP,      /* x29 + offset */
    UNWIND_LEAF,    /* sp + offset, and the return address is still in x30 */
    UNWIND_SIGNAL,  /* a siginfo_t and a ucontext_t lie at sp */
    UNWIND_FP_AWAY, /* as UNWIND_FP, but it may be on another stack, even a lower one */
};

/* Where the caller's x29 is. */
enum unwind_fp {
    UNWIND_FP_UNCHANGED,
    UNWIND_FP_IN_RECORD, /* just below the return address */
    UNWIND_FP_LOST,
};

union unwind_rule {
    __u64 bits;
    struct {
        __u64 frame : 24; /* the frame's id; 0 where the address is not code */
        __u64 kind : 3;
        __u64 fp : 2;
        /*
         * The return address lies this many words above the register that the CFA is counted from,
         * as gcc has it, or else below the CFA.
         */
        __u64 is_from_top : 1;
        __u64 return_words : 10;
        __u64 offset_words : 24;
    };
};

enum {
    ARCH_SEEKS_RETURNS = true,
    UNWIND_MAX_FRAME = (1 << 24) - 1,
    UNWIND_MAX_RETURN_WORDS = (1 << 10) - 1,
    UNWIND_MAX_OFFSET_WORDS = (1 << 24) - 1,
    UNWIND_SIGNAL_CONTEXT = 128, /* after the siginfo_t */
    UNWIND_CONTEXT_STACK = 16,   /* offsets in ucontext_t */
    UNWIND_CONTEXT_FP = 416,
    UNWIND_CONTEXT_LR = 424,
    UNWIND_CONTEXT_SP = 432,
    UNWIND_CONTEXT_PC = 440,
    /*
     * Where Go calls C, it leaves the goroutine and then the depth of its stack just above the
     * frame of the function that it calls. That has the return address somewhere in it.
     */
    UNWIND_GO_NEAR_SLOT = 8,
    UNWIND_GO_FAR_SLOT = 512,
    UNWIND_GO_SLOT_STEP = 8,
    UNWIND_GO_DEPTH_WORD = 1,
    UNWIND_GO_BYTES_BELOW = 512,
    UNWIND_GO_CALL_BYTES = 256, /* of the function that makes the call, at most */

    /* For unwind_find_return */
    UNWIND_MAX_RECORDS = 32,
    UNWIND_MAX_SOUGHT_WORDS = 256,
    UNWIND_NEAR_RECORD_BYTES = 64 << 10,
};

/* Where a thread is, as far as a stack walk needs to know. */
struct unwind_position {
    __u64 pc;
    __u64 sp;
    __u64 fp;
    __u64 lr; /* 0 in a function that is making a call */
};

struct unwind_cursor {
    __u64 pc; /* inside the call instruction, or at the instruction that a signal interrupted */
    __u64 sp;
    struct unwind_register fp;
    __u64 lr;
};

/*
 * The address that a return address stands for, without its signature. That begins where the
 * kernel's addresses end, which the processor knows and BPF has to be told. The mask is for a core
 * from a machine that signs, on one that does not.
 */
ARCH_INLINE __u64 unwind_code_address(__u64 word)
{
#ifdef __bpf__
    return word & machine.code_mask;
#else
    register __u64 link __asm__("x30") = word;

    __asm__("hint 7" : "+r"(link)); /* xpaclri, which older processors pass over */
    return link & ((1ULL << ARCH_ADDRESS_BITS) - 1);
#endif
}

/* For a function that points x29 at a record. The caller's stack pointer is a guess. */
ARCH_INLINE union unwind_rule unwind_frame_pointer_rule(void)
{
    return (union unwind_rule){
        .kind = UNWIND_FP, .fp = UNWIND_FP_IN_RECORD, .return_words = 1, .offset_words = 2};
}

/* The same, where the function may have switched stacks since, as Go's runtime does. */
ARCH_INLINE union unwind_rule unwind_switching_rule(void)
{
    union unwind_rule rule = unwind_frame_pointer_rule();

    rule.kind = UNWIND_FP_AWAY;
    return rule;
}

/* After Go's own frames the stack pointer is only a guess, so a size leads nowhere. */
ARCH_INLINE union unwind_rule unwind_sized_rule(__u64 bytes ARCH_UNUSED)
{
    return (union unwind_rule){.kind = UNWIND_CUT};
}

ARCH_INLINE struct unwind_cursor unwind_cursor_at(struct unwind_position position)
{
    return (struct unwind_cursor){position.pc, position.sp, {position.fp, 0}, position.lr};
}

/* Notes where a cursor is, and reads the register that it knows only by its place. */
ARCH_INLINE void unwind_save_position(const struct unwind_cursor *cursor,
                                      struct unwind_position *position, unwind_reader *read,
                                      void *stack)
{
    *position = (struct unwind_position){cursor->pc, cursor->sp, cursor->fp.value, cursor->lr};
    if (cursor->fp.saved_at)
        read(stack, cursor->fp.saved_at, &position->fp);
}

/* The words from the return address up to the CFA. */
ARCH_INLINE __u64 unwind_return_depth(union unwind_rule rule)
{
    return rule.is_from_top ? rule.return_words : (__u64)rule.offset_words - rule.return_words;
}

/* `place` is that of the return address. */
ARCH_INLINE void unwind_note_saved(struct unwind_cursor *cursor, union unwind_rule rule,
                                   __u64 place)
{
    if (rule.fp) {
        cursor->fp.value = 0;
        cursor->fp.saved_at = rule.fp == UNWIND_FP_IN_RECORD ? place - 8 : 0;
    }
    cursor->lr = 0;
}

ARCH_INLINE enum unwind_outcome unwind_leave_signal(struct unwind_cursor *cursor,
                                                    unwind_reader *read, void *stack)
{
    __u64 context = cursor->sp + UNWIND_SIGNAL_CONTEXT;

    cursor->fp.saved_at = context + UNWIND_CONTEXT_FP;
    if (!read(stack, context + UNWIND_CONTEXT_LR, &cursor->lr) ||
        !read(stack, context + UNWIND_CONTEXT_SP, &cursor->sp) ||
        !read(stack, context + UNWIND_CONTEXT_PC, &cursor->pc))
        return UNWIND_LOST;
    return UNWIND_MOVED;
}

/* Moves the cursor from the frame that `rule` describes to its caller. */
ARCH_INLINE enum unwind_outcome unwind_step(struct unwind_cursor *cursor, union unwind_rule rule,
                                            unwind_reader *read, void *stack)
{
    __u64 cfa = cursor->sp;
    __u64 word = cursor->lr;

    if (rule.kind == UNWIND_END)
        return UNWIND_COMPLETE;
    if (rule.kind == UNWIND_SIGNAL)
        return unwind_leave_signal(cursor, read, stack);
    if (rule.kind != UNWIND_SP && rule.kind != UNWIND_LEAF) {
        if (rule.kind == UNWIND_CUT || !unwind_register_load(&cursor->fp, read, stack))
            return UNWIND_LOST;
        cfa = cursor->fp.value;
    }
    cfa += (__u64)rule.offset_words * 8;

    __u64 place = cfa - unwind_return_depth(rule) * 8;
    if (rule.kind == UNWIND_LEAF
            ? !word
            : (cfa <= cursor->sp && rule.kind != UNWIND_FP_AWAY) || !read(stack, place, &word))
        return UNWIND_LOST;
    unwind_note_saved(cursor, rule, place);
    cursor->sp = cfa;
    cursor->pc = unwind_code_address(word) - 1;
    return UNWIND_MOVED;
}

/*
 * The bytes from the stack pointer up to the caller's, or 0 if that takes more to know. The return
 * address then lies among them.
 */
ARCH_INLINE __u64 unwind_fixed_size(union unwind_rule rule)
{
    __u64 depth = unwind_return_depth(rule);

    return rule.kind == UNWIND_SP && depth - 1 < rule.offset_words && depth <= 0xffff
               ? (__u64)rule.offset_words * 8
               : 0;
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
    __u64 word;

    if (rule.kind != UNWIND_SP &&
        (rule.kind != UNWIND_FP || !read(stack, cursor->fp.saved_at, &cfa)))
        return false;
    cfa += (__u64)rule.offset_words * 8;

    __u64 place = cfa - unwind_return_depth(rule) * 8;
    if (cfa <= *sp || !read(stack, place, &word))
        return false;
    unwind_note_saved(cursor, rule, place);
    *sp = cfa;
    *pc = unwind_code_address(word) - 1;
    return true;
}

/*
 * Follows the records from the present call up to the outer one's slot. Returns the frame pointer
 * at which it has ended, and sets `link` to the return address of the last record.
 */
ARCH_INLINE __u64 unwind_follow_records(const struct unwind_call *outer,
                                        const struct unwind_call *present, __u64 *link,
                                        unwind_reader *read, void *stack)
{
    __u64 record = present->frame_pointer;
    __u64 floor = present->slot;

    for (int i = 0; i < UNWIND_MAX_RECORDS && record > floor && record < outer->slot; i++) {
        floor = record;
        if (!read(stack, floor + 8, link) || !read(stack, floor, &record))
            return 0;
    }
    *link = unwind_code_address(*link);
    return record;
}

/*
 * What lies in the place of the return address of the `outer` call, now that the thread is at the
 * start or the end of the `present` one. It is 0 if that is not found. Where it has to be sought,
 * any address within `spread` bytes above the outer call's counts as that.
 *
 * The last record before the outer call's slot has it, if its function has made one. Otherwise it
 * is sought in that function's frame. A record that the chain passes by is only a leftover.
 */
ARCH_INLINE __u64 unwind_find_return(const struct unwind_call *outer, __u64 spread,
                                     const struct unwind_call *present, unwind_reader *read,
                                     void *stack)
{
    if (present->slot == outer->slot)
        return present->return_address ?: outer->return_address;

    __u64 link = 0;
    __u64 end = unwind_follow_records(outer, present, &link, read, stack);
    bool has_arrived = end == outer->frame_pointer;
    bool has_passed = has_arrived || (link && end - outer->slot < UNWIND_NEAR_RECORD_BYTES);

    if (has_arrived && link && link - outer->return_address <= spread)
        return link;
    if (has_passed && outer->sets_frame_pointer)
        return has_arrived ? link : 0;
    for (int i = 0; i < UNWIND_MAX_SOUGHT_WORDS; i++) {
        __u64 place = outer->slot - (__u64)i * 8;
        __u64 word;
        __u64 before;

        if (place == present->slot || !read(stack, place, &word))
            break;
        word = unwind_code_address(word);
        if (word - outer->return_address <= spread &&
            !(has_passed && read(stack, place - 8, &before) && before == outer->frame_pointer))
            return word;
    }
    return has_arrived ? link : 0;
}

/* ---- for arch/walked_frame.h ---- */

struct walked_frame {
    __u64 return_address : 48;
    __u64 return_depth : 16; /* of the next frame's return address, which lies in this one */
    __u32 depth;
    __u16 base_slot;
    __u16 base_height;
};

ARCH_INLINE struct walked_frame walked_frame_at(__u64 pc, __u32 depth, union unwind_rule rule)
{
    return (struct walked_frame){pc + 1, unwind_return_depth(rule), depth, 0, 0};
}

/* The words from the place of its return address up to its stack pointer. */
ARCH_INLINE __u64 walked_frame_return_depth(const struct walked_frame *frame)
{
    return frame[-1].return_depth;
}

ARCH_INLINE const struct unwind_register *unwind_base_register(const struct unwind_cursor *cursor)
{
    return &cursor->fp;
}

ARCH_INLINE enum unwind_base unwind_base_of(union unwind_rule rule)
{
    if (rule.kind <= UNWIND_END)
        return UNWIND_BASE_UNUSED;
    if (rule.kind > UNWIND_FP || rule.fp == UNWIND_FP_LOST || unwind_return_depth(rule) > 0xffff)
        return UNWIND_BASE_UNUSUAL;
    return rule.kind == UNWIND_FP ? UNWIND_BASE_USED : UNWIND_BASE_UNUSED;
}
