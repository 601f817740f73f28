/*
 * Where the parts of the spliced gate lie, in bytes from its start. Its code comes first. The
 * linker and the assembler read this file too, so it has nothing but numbers.
 */
#pragma once

#define SPLICED_STATE_OFFSET 0x20000  /* struct gate_state and the journal, which end its file */
#define SPLICED_TABLES_OFFSET 0x21000 /* struct spliced_tables, and then its other variables */
#define SPLICED_ROOM_OFFSET 0x221000  /* see wire/recorder.h */
#define SPLICED_EPOCH_OFFSET 0x222000 /* likewise. A forked child finds this page zeroed. */
#define SPLICED_END_OFFSET 0x223000

#define SPLICED_MAX_AWAITED 8192 /* calls whose results are awaited at once */
