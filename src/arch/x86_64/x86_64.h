/*
 * arch/x86_64/ is the port to x86-64. The rest of src/ reaches it only through the headers in
 * arch/. Another port has a folder with the same files:
 *
 * - A .c file implements the header of its name in arch/, and a .h file is the body of one.
 *   sizes.h is the body of arch/arch.h. stub.c has diversion_write_stub, and probe_candidates.c
 *   has probe_site_is_emulated.
 * - gate_probe.c and gate_entry.c are linked into the gate, and not into memtrace.
 * - port.mk has the libraries and flags that the Makefile needs for this processor.
 *
 * The rest is this port's own. decoder.c wraps Zydis, and assembler.c writes instructions.
 * point_forms.h, stub_layout.h and saved_registers.h have what two files here must agree on, or one
 * here and one in bpf/arch/x86_64/.
 */
#pragma once
