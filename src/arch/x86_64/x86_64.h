/*
 * arch/x86_64/ is the port to x86-64. The rest of src/ reaches it only through the headers in
 * arch/. Another port has a folder with the same files:
 *
 * - A .c file implements the header of its name in arch/, and a .h file is the body of one.
 *   sizes.h is the body of arch/arch.h.
 * - gate_probe.c is linked into the gate, and not into memtrace.
 * - port.mk has the libraries and flags that the Makefile needs for this processor.
 *
 * Two parts are this port's own: decoder.c wraps Zydis for the other files here, and
 * saved_registers.h has a layout that it shares with bpf/arch/x86_64/.
 */
#pragma once
