/* Writes a process, for a dump or a stream. */
#pragma once

#include "base/json_writer.h"
#include "profile/profile.h"

/* Writes the whole process, as an object. */
void dump_put_process(struct json_writer *json, const struct profile_process *process);

/* These write some of its members, into an object that the caller has opened. */
void dump_put_process_figures(struct json_writer *json, const struct profile_process *process);
void dump_put_findings(struct json_writer *json, const struct profile_process *process);
