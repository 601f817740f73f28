/* The last step of reading a dump: what needs all of its rows. */
#pragma once

#include "dump/dump_rows.h"

/* Reads what the document says of the run as a whole. */
void dump_rows_read_heading(struct dump_rows *rows, const struct json_value *document);

/* Reads the document's own members, and checks the indexes, which can point ahead. */
void dump_rows_finish(struct dump_rows *rows, const struct json_value *document);
