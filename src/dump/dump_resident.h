/* Writes and reads a process's "resident", "resident_timeline" and "older". */
#pragma once

#include "dump/dump_fields.h"
#include "profile/profile.h"

/* Each writes nothing if that is unknown. */
void dump_put_resident(struct json_writer *json, const struct profile_process *process);
void dump_put_resident_timeline(struct json_writer *json, const struct profile_process *process);
void dump_put_older(struct json_writer *json, const struct profile_process *process);

/* `row` is the process's. Its older classes must have been read, with the next function. */
void dump_read_resident(struct members *members, const struct json_value *row,
                        struct profile_process *process);
void dump_read_resident_point(struct members *members, const struct json_value *row,
                              resident_points *timeline);
struct profile_older dump_read_older(struct members *members, const struct json_value *row,
                                     struct arena *arena);
