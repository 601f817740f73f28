/* Reads and writes what a scan has found, which sites and older blocks both have. */
#pragma once

#include "dump/dump_fields.h"
#include "profile/profile.h"

/* Writes "held_by", unless there is no holder. */
void dump_put_holder(struct json_writer *json, const struct profile_holder *holder);

struct amount dump_read_amount(struct members *members, const struct json_value *object);
/* The row's "scan", which must not add up to more than is `live`. */
struct scan_figures dump_read_scan(struct members *members, const struct json_value *row,
                                   struct amount live);
/* The row's "held_by", or NULL. */
const struct profile_holder *dump_read_holder(struct members *members, const struct json_value *row,
                                              struct arena *arena);
