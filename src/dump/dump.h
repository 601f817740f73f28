/* The dump: a profile as one JSON document. docs/dump.md describes the format. */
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
