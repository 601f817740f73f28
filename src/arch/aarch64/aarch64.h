/*
 * arch/aarch64/ is the port to arm64. It has the files that arch/x86_64/x86_64.h lists, and these
 * of its own:
 *
 * - decoder.c reads instructions, with Capstone for their operands, and assembler.c writes them.
 * - entry_state.c follows what a function's first instructions do to the registers.
 * - rule_writing.h makes unwind rules, for frame_row.c and epilogue.c.
 * - stub_layout.h and saved_registers.h have what two files must agree on.
 *
 * A call leaves its return address in the link register, x30. The function may sign that, and saves
 * it anywhere in its frame, as a rule in a *record* after the caller's frame pointer, x29.
 */
#pragma once
