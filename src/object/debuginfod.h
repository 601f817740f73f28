/* Downloads debug files from the servers in DEBUGINFOD_URLS. Used only when the user asks. */
#pragma once

#include "base/error.h"

struct debuginfod;

struct debuginfod *debuginfod_create(struct error *error);
void debuginfod_destroy(struct debuginfod *client);

/* A descriptor of the file that a server gives for this build id, or -1. */
int debuginfod_fetch(struct debuginfod *client, const char *build_id);
/* The errno value of a fetch that has failed since the last call, or 0. A missing file is none. */
int debuginfod_take_failure(struct debuginfod *client);
