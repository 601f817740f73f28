/* Writes and reads the fields of model/fields.h as members of a JSON object. */
#pragma once

#include "base/json_writer.h"
#include "dump/members.h"
#include "model/fields.h"

/* More than an address space holds, and small enough that sums of it stay exact. */
#define DUMP_MAX_LIVE (UINT64_C(1) << 56)

/* The caller has opened the object. `record` is an instance of the section's struct. */
void dump_put_fields(struct json_writer *json, const struct field_section *section,
                     const void *record, bool is_cancellable);
/* The same, as an object of its own under `key`. */
void dump_put_section(struct json_writer *json, const char *key,
                      const struct field_section *section, const void *record);
/* The standard deviation that a dump has in place of a variance. */
uint64_t dump_deviation(double variance);

/* `object` may be NULL, which makes each field 0. */
void dump_read_fields(struct members *members, const struct json_value *object,
                      const struct field_section *section, void *record);
/* The same, from the object under `key` in `row`. */
void dump_read_section(struct members *members, const struct json_value *row, const char *key,
                       const struct field_section *section, void *record);
