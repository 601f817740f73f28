/*
 * Where the parts of the spliced gate lie, in bytes from its start. Its code comes first. The
 * linker and the assembler read this file too, so it has nothing but numbers.
 */
#pragma once

#define SPLICED_HOOKS_OFFSET 0x1e000    /* see wire/python_hooks.h */
#define SPLICED_STATE_OFFSET 0x20000    /* struct gate_state and the journal, which end its file */
#define SPLICED_TABLES_OFFSET 0x21000   /* struct spliced_tables, and then its other variables */
#define SPLICED_AWAITED_OFFSET 0x1a1000 /* the calls whose results it awaits */
#define SPLICED_ROOM_OFFSET 0x221000    /* see wire/recorder.h */
#define SPLICED_EPOCH_OFFSET 0x222000   /* likewise. A forked child finds this page zeroed. */
#define SPLICED_PYTHON_OFFSET 0x223000  /* struct python_hooks, and then their variables */
#define SPLICED_END_OFFSET 0x390000

#define SPLICED_MAX_AWAITED 8192 /* calls whose results are awaited at once */

/* The bits with which the gate's C code answers the code that has saved the registers. */
#define SPLICED_IS_DONE 1       /* a stand-in has done the function's work */
#define SPLICED_WIPES 2         /* no copy of a pointer is to stay behind on the stack */
#define SPLICED_WIPED_BYTES 384 /* below the saved registers, which covers the usual path */
