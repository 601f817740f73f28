/*
 * arch/x86_64/ is the port to x86-64. Other folders never include its headers, but those in arch/.
 *
 * Each .c file here implements the header of its name in arch/, and another port has the same
 * files. These are the exceptions:
 *
 * - sizes.h and unwind.h are the bodies of arch/arch.h and arch/unwind.h.
 * - gate_probe.c is linked into the gate, and not into memtrace.
 * - decoder.c wraps Zydis for the other files here, and saved_registers.h has a layout that this
 *   port shares with its half in bpf/arch/x86_64/. Another port need not have either.
 */
#pragma once
