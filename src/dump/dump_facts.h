/* Writes and reads what a dump says of a process apart from its memory. */
#pragma once

#include "dump/dump_fields.h"
#include "profile/profile.h"

/* As members of an object that the caller has opened. */
void dump_put_facts(struct json_writer *json, const struct process_facts *facts);
struct process_facts dump_read_facts(struct members *members, const struct json_value *row);
