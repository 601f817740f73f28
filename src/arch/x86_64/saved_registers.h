/*
 * What `saved_registers` means at an entry probe. A prologue may push rbp or rbx and then change it
 * before the probe, but a stack walk needs the caller's values. So for each of the two, three bits
 * say which pushed word has it, counting from 1, or are 0 if the register itself still does.
 *
 * BPF includes this header too.
 */
#pragma once

enum {
    SAVED_WORD_BITS = 3,
    SAVED_MAX_WORD = (1 << SAVED_WORD_BITS) - 1,
    SAVED_BP_SHIFT = 0,
    SAVED_BX_SHIFT = SAVED_WORD_BITS,
};

static inline __attribute__((always_inline)) unsigned saved_bp_word(unsigned saved_registers)
{
    return saved_registers >> SAVED_BP_SHIFT & SAVED_MAX_WORD;
}

static inline __attribute__((always_inline)) unsigned saved_bx_word(unsigned saved_registers)
{
    return saved_registers >> SAVED_BX_SHIFT & SAVED_MAX_WORD;
}
