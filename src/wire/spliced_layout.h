/*
 * Where the parts of the spliced gate lie, in bytes from its start. Its code comes first. The
 * linker and the assembler read this file too, so it has nothing but numbers.
 */
#pragma once

#define SPLICED_STATE_OFFSET 0x10000  /* struct gate_state and the journal, which end its file */
#define SPLICED_TABLES_OFFSET 0x11000 /* struct spliced_tables, and then its other variables */
#define SPLICED_END_OFFSET 0x19a000

#define SPLICED_MAX_AWAITED 4096 /* sampled calls that are under way at once */
