/*
 * A heap profile for pprof. Protocol buffers that follow each other read as one, so each string,
 * function, location and sample goes out by itself as soon as it is met.
 */
#pragma once

#include "report/report.h"

/* Dates the profile to the moment of the dump. */
profile_writer pprof_write;
/* `time_ns` counts from 1970, and 0 is unknown. */
void pprof_write_at(FILE *out, const struct profile *profile, const struct text_options *options,
                    uint64_t time_ns);
