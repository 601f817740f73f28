/*
 * The probe is a function of its own, so its arguments and its return address are where any call
 * has them. It opens with the one-byte nop, which the kernel emulates.
 */
#ifdef GATE_IS_SPLICED
#define PROBE_NAME "spliced"
#else
#define PROBE_NAME "gate"
#endif

__asm__(".text\n"
        ".globl gate_probe\n"
        ".hidden gate_probe\n"
        ".type gate_probe, @function\n"
        "gate_probe:\n"
        ".cfi_startproc\n"
        "    nop\n"
        "    ret\n"
        ".cfi_endproc\n"
        ".size gate_probe, . - gate_probe\n"

        ".pushsection .note.stapsdt, \"\", @note\n"
        ".balign 4\n"
        ".long 8, 2f - 1f, 3\n"
        ".asciz \"stapsdt\"\n"
        "1: .quad gate_probe, 0, gate_state\n"
        ".asciz \"memtrace\", \"" PROBE_NAME "\", \"4@%edi 8@%rsi 8@%rdx 8@%rcx\"\n"
        "2: .balign 4\n"
        ".popsection\n");
