/* The parts of a dump that other JSON of memtrace's has too. */
#pragma once

#include "base/json_writer.h"
#include "profile/profile.h"

void dump_put_frame(struct json_writer *json, const struct profile_frame *frame);
void dump_put_labels(struct json_writer *json, const struct labels *labels);
void dump_put_findings(struct json_writer *json, const struct profile_process *process);

/* NULL is null. */
void dump_put_scan(struct json_writer *json, const struct scan_figures *scan);

/* These write members of an object that the caller has opened. */
void dump_put_tally(struct json_writer *json, const struct tally *tally);
void dump_put_amount(struct json_writer *json, struct amount amount);
void dump_put_frame_members(struct json_writer *json, const struct profile_frame *frame);
void dump_put_site_members(struct json_writer *json, const struct profile_process *process,
                           const struct profile_site *site);
void dump_put_process_figures(struct json_writer *json, const struct profile_process *process);
void dump_put_heading(struct json_writer *json, const struct profile *profile);
