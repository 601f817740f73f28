/*
 * Where the parts of the spliced gate lie, in bytes from its start. Its code comes first. The
 * linker and the assembler read this file too, so it has nothing but numbers.
 */
#pragma once

#include "arch/arch.h"

#define SPLICED_HOOKS_OFFSET 0x2c000 /* see wire/python_hooks.h */
#define SPLICED_STATE_OFFSET 0x30000 /* struct gate_state and the journal, which end its file */
/* struct spliced_tables, and then its other variables */
#define SPLICED_TABLES_OFFSET (SPLICED_STATE_OFFSET + ARCH_MAX_PAGE_BYTES)
/* The calls whose results it awaits */
#define SPLICED_AWAITED_OFFSET (SPLICED_TABLES_OFFSET + 0x180000)
/* See wire/recorder.h for these two. A forked child finds the page of the second zeroed. */
#define SPLICED_ROOM_OFFSET (SPLICED_AWAITED_OFFSET + 0x80000)
#define SPLICED_EPOCH_OFFSET (SPLICED_ROOM_OFFSET + ARCH_MAX_PAGE_BYTES)
/* struct python_hooks, and then their variables */
#define SPLICED_PYTHON_OFFSET (SPLICED_EPOCH_OFFSET + ARCH_MAX_PAGE_BYTES)
#define SPLICED_END_OFFSET (SPLICED_PYTHON_OFFSET + 0x170000)

#define SPLICED_MAX_AWAITED 8192 /* calls whose results are awaited at once */

/* The bits with which the gate's C code answers the code that has saved the registers. */
#define SPLICED_IS_DONE 1 /* a stand-in has done the function's work */
#define SPLICED_WIPES 2   /* no copy of a pointer is to stay behind on the stack */
