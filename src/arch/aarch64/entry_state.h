/*
 * What a function's first instructions have done, as long as that is nothing but to build its frame
 * and to set registers. It starts zeroed at the entry.
 */
#pragma once

#include "arch/aarch64/decoder.h"

struct entry_state {
    int32_t frame_bytes;
    uint32_t changed;     /* a bit for each register that no longer has its first value */
    uint32_t used;        /* and for each whose first value an instruction has read */
    int32_t saved_at[SP]; /* how far below the CFA the frame has a first value, or 0 */
    uint32_t signing;     /* the instruction that has signed x30, or 0 */
    bool has_record;      /* x29 points at the caller's x29 */
};

/* Returns false for an instruction that does anything else, and the state is then of no use. */
bool entry_state_apply(struct entry_state *state, const struct instruction *instruction);
/* The changed registers whose first values the frame has. */
uint32_t entry_state_saved_changes(const struct entry_state *state);
