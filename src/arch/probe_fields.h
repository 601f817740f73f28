/*
 * The room that a probe's cookie has for what a port has found out about the probed instruction.
 * The port's code here in arch/ fills these fields in, and its code in bpf/arch/ reads them.
 * Everything in between only carries them. This header needs no libc.
 */
#pragma once

enum {
    PROBE_PUSHED_WORDS_BITS = 6,
    PROBE_SAVED_REGISTERS_BITS = 6,
    PROBE_RESULT_BITS = 4,
    PROBE_CONDITION_BITS = 5,

    PROBE_MAX_PUSHED_WORDS = (1 << PROBE_PUSHED_WORDS_BITS) - 1,
    /* A port may give a register any number but this one. */
    PROBE_NO_RESULT = (1 << PROBE_RESULT_BITS) - 1,
};
