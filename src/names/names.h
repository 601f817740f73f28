/*
 * names/ is about the names that a finished profile lacks. later_names.h adds them by build id, and
 * remedy.h finds out which package or file has them.
 *
 * This header has the places that the user has given for debug files.
 */
#pragma once

#include "object/debug_sources.h"

/* The caller sets the first two members, and zeroes the rest. */
struct name_sources {
    string_list paths; /* of folders */
    bool uses_server;

    struct debug_sources opened;
};

static inline bool name_sources_are_given(const struct name_sources *sources)
{
    return sources->paths.count || sources->uses_server;
}

/* Searches the folders, and adds a sentence to `warnings` wherever that fell short. */
bool name_sources_search(struct name_sources *sources, struct progress *progress,
                         string_list *warnings, struct error *error);
/* Prepares for asking the server. A tracer does that for itself. */
bool name_sources_connect(struct name_sources *sources, struct error *error);
/* The errno value of a request to the server that has failed since the last call, or 0. */
int name_sources_take_failure(const struct name_sources *sources);
void name_sources_free(struct name_sources *sources);
