/* Writes the small parts of a dump, which the stream, diffs and watches have too. */
#pragma once

#include "base/json_writer.h"
#include "profile/profile.h"

/* Opens an object in an array, on a line of its own. */
void dump_open_row(struct json_writer *json);

void dump_put_frame(struct json_writer *json, const struct profile_frame *frame);
void dump_put_labels(struct json_writer *json, const struct labels *labels);

/* Writes null for NULL. */
void dump_put_scan(struct json_writer *json, const struct scan_figures *scan);

/* These write members of an object that the caller has opened. */
void dump_put_tally(struct json_writer *json, const struct tally *tally);
void dump_put_amount(struct json_writer *json, struct amount amount);
void dump_put_frame_members(struct json_writer *json, const struct profile_frame *frame);
/* The heading is what a dump says of the run as a whole. */
void dump_put_heading(struct json_writer *json, const struct profile *profile);
