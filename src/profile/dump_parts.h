/* The parts of a dump that other JSON of memtrace's has too. */
#pragma once

#include "base/json_writer.h"
#include "profile/profile.h"

void dump_put_frame(struct json_writer *json, const struct profile_frame *frame);
void dump_put_labels(struct json_writer *json, const struct labels *labels);
