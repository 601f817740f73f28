/* Turns the objects of a dump into the parts of a profile, for the reader. */
#pragma once

#include "dump/dump_fields.h"
#include "profile/profile.h"

struct dump_rows {
    struct members members;
    struct profile *profile;
    struct profile_process process; /* the one whose rows are arriving, which ends after them */
};

/* A json_taker, which reads each row as soon as it is whole. Its context is a struct dump_rows. */
bool dump_rows_take(void *rows, const struct json_value *object, const char *const *path,
                    size_t depth);
struct profile_frame dump_read_frame(struct members *members, const struct json_value *row);
