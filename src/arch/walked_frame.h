/*
 * A frame that the gate remembers, to tell later whether a walk would still pass it. The port
 * defines struct walked_frame, with these members among its own:
 *
 * - `return_address` leads into the frame's function.
 * - `depth` is that of its stack pointer, below the end of the stack.
 * - The caller of a frame that has a base in the frame pointer is the same only while that is.
 *   `base_slot` has the words from where the base is saved up to the stack pointer, or 0, and
 *   `base_height` those from there up to the base.
 */
#pragma once

#include "arch/unwind.h"

enum {
    WALKED_BASE_IN_REGISTER = 0xffff,
    WALKED_NO_HEIGHT = 0xffff,
};

/* 0 if its return address is still there. The frame before it in the list must be its callee. */
ARCH_INLINE __u64 walked_frame_difference(const struct walked_frame *frame, __u64 stack_end)
{
    const __u64 *sp = (const __u64 *)(stack_end - frame->depth);

    return unwind_code_address(*(sp - walked_frame_return_depth(frame))) ^ frame->return_address;
}

ARCH_INLINE bool walked_frame_locate_base(struct walked_frame *frame, __u64 sp,
                                          const struct unwind_cursor *cursor, __u64 *base,
                                          unwind_reader *read, void *stack)
{
    const struct unwind_register *saved = unwind_base_register(cursor);
    __u64 slot = (sp - saved->saved_at) / 8;

    *base = saved->value;
    frame->base_slot = saved->saved_at ? (__u16)slot : WALKED_BASE_IN_REGISTER;
    return !saved->saved_at ||
           (slot - 1 < WALKED_BASE_IN_REGISTER - 1 && read(stack, saved->saved_at, base));
}

/* For the frame that the cursor is at. Returns false if such a frame cannot be remembered. */
ARCH_INLINE bool walked_frame_note_base(struct walked_frame *frame,
                                        const struct unwind_cursor *cursor, union unwind_rule rule,
                                        unwind_reader *read, void *stack)
{
    enum unwind_base use = unwind_base_of(rule);
    __u64 base;

    if (__builtin_expect(use == UNWIND_BASE_UNUSED, 1))
        return true;
    if (use == UNWIND_BASE_UNUSUAL ||
        !walked_frame_locate_base(frame, cursor->sp, cursor, &base, read, stack))
        return false;
    frame->base_height =
        use == UNWIND_BASE_REALIGNED ? WALKED_NO_HEIGHT : (__u16)((base - cursor->sp) / 8);
    return use == UNWIND_BASE_REALIGNED || base == cursor->sp + (__u64)frame->base_height * 8;
}

/*
 * For a remembered frame at `sp`, where a new walk has got as far as the cursor. If one of the
 * frames that the walk has replaced had saved the base, the frame is told its new place.
 */
ARCH_INLINE bool walked_frame_confirm_base(struct walked_frame *frame, __u64 sp,
                                           const struct unwind_cursor *cursor, unwind_reader *read,
                                           void *stack)
{
    __u64 place = sp - (__u64)frame->base_slot * 8;
    __u64 base;

    if (frame->base_slot != WALKED_BASE_IN_REGISTER && place >= cursor->sp
            ? !read(stack, place, &base)
            : !walked_frame_locate_base(frame, sp, cursor, &base, read, stack))
        return false;
    return frame->base_height != WALKED_NO_HEIGHT && base == sp + (__u64)frame->base_height * 8;
}
