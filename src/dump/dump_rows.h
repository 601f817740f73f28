/* Turns the objects of a dump into the parts of a profile, for the reader. */
#pragma once

#include "dump/dump_fields.h"
#include "profile/profile.h"

struct dump_rows {
    struct members members;
    struct profile *profile;
    struct profile_process process; /* whose rows are arriving; it comes last itself */
};

/* A json_taker. */
bool dump_rows_take(void *rows, const struct json_value *object, const char *const *path,
                    size_t depth);
struct profile_frame dump_read_frame(struct members *members, const struct json_value *row);

/* What is said of the run as a whole. */
void dump_rows_read_heading(struct dump_rows *rows, const struct json_value *document);

/* Reads the document's own members, and checks the indexes, which can point ahead. */
void dump_rows_finish(struct dump_rows *rows, const struct json_value *document);
