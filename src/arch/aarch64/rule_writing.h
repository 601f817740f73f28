/* Puts a frame's layout into the compact form of arch/unwind.h. */
#pragma once

#include "arch/unwind.h"

/*
 * `offset` leads from the base register to the CFA. The return address and the caller's x29 lie
 * the other two distances below that, or those are 0 if the registers still have them.
 */
static inline union unwind_rule rule_of_layout(bool is_from_fp, __u64 offset, __u64 return_bytes,
                                               __u64 fp_bytes)
{
    const union unwind_rule cut = {.kind = UNWIND_CUT};
    const bool is_from_top = return_bytes / 8 <= UNWIND_MAX_RETURN_WORDS;
    const __u64 return_words = (is_from_top ? return_bytes : offset - return_bytes) / 8;

    if ((offset | return_bytes) % 8 || offset / 8 > UNWIND_MAX_OFFSET_WORDS ||
        return_words > UNWIND_MAX_RETURN_WORDS || (is_from_fp && !return_bytes))
        return cut;
    return (union unwind_rule){.kind = is_from_fp     ? UNWIND_FP
                                       : return_bytes ? UNWIND_SP
                                                      : UNWIND_LEAF,
                               .fp = !fp_bytes ? UNWIND_FP_UNCHANGED
                                     : return_bytes && fp_bytes == return_bytes + 8
                                         ? UNWIND_FP_IN_RECORD
                                         : UNWIND_FP_LOST,
                               .is_from_top = is_from_top,
                               .return_words = return_words,
                               .offset_words = offset / 8};
}
