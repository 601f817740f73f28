/*
 * The gate's probe is a function of its own, so its arguments and its return address are where any
 * call has them. A port's gate_probe.c gives an instruction that does nothing and that the kernel
 * emulates, and the first four arguments as a USDT note names them.
 */
#pragma once

#ifdef GATE_IS_SPLICED
#define GATE_PROBE_NAME "spliced"
#else
#define GATE_PROBE_NAME "gate"
#endif

#define GATE_PROBE(instruction, arguments)                                                         \
    __asm__(".text\n"                                                                              \
            ".balign 4\n"                                                                          \
            ".globl gate_probe\n"                                                                  \
            ".hidden gate_probe\n"                                                                 \
            ".type gate_probe, @function\n"                                                        \
            "gate_probe:\n"                                                                        \
            ".cfi_startproc\n" instruction "\n"                                                    \
            "ret\n"                                                                                \
            ".cfi_endproc\n"                                                                       \
            ".size gate_probe, . - gate_probe\n"                                                   \
            ".pushsection .note.stapsdt, \"\", @note\n"                                            \
            ".balign 4\n"                                                                          \
            ".long 8, 2f - 1f, 3\n"                                                                \
            ".asciz \"stapsdt\"\n"                                                                 \
            "1: .quad gate_probe, 0, gate_state\n"                                                 \
            ".asciz \"memtrace\", \"" GATE_PROBE_NAME "\", \"" arguments "\"\n"                    \
            "2: .balign 4\n"                                                                       \
            ".popsection\n")
