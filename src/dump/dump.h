/*
 * dump/ writes profiles as JSON, and reads them back. This header has the dump, which is one
 * profile as one document, and which docs/dump.md describes. stream.h has the stream, which carries
 * the changes from one profile to the next. Both take their numeric fields from model/fields.h.
 */
#pragma once

#include <stdio.h>

#include "base/error.h"
#include "base/progress.h"
#include "profile/profile.h"

enum {
    DUMP_VERSION = 1
};

void dump_write(FILE *out, const struct profile *profile);

/* Reads a dump, plain or compressed, to its end. The error's subject is "it", for the file. */
struct profile *dump_read(int descriptor, struct progress *progress, struct error *error);

/* "memtrace.COMM.PID", safe as a file's name. The caller frees it. */
char *dump_name_stem(const char *comm, uint32_t pid);
