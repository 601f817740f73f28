/* The places where debug files are sought by build id alone. */
#pragma once

#include "object/debug_folders.h"
#include "object/debuginfod.h"

#define DEBUG_ROOT "/usr/lib/debug"

/* Those that the user has asked for, besides DEBUG_ROOT. Either may be NULL. */
struct debug_sources {
    const struct debug_folders *folders;
    struct debuginfod *server;
};
