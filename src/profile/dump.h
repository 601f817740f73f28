/* The dump: a profile as one JSON document. docs/dump.md describes the format. */
#pragma once

#include <stdio.h>

#include "profile/profile.h"

enum {
    DUMP_VERSION = 1
};

void dump_write(FILE *out, const struct profile *profile);
