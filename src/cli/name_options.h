/* --debug-dir and --debuginfod, which a traced run and the readers of dumps both take. */
#pragma once

#include "cli/cli.h"
#include "names/names.h"
#include "profile/profile.h"

enum {
    KEY_DEBUG_DIR = 1280,
    KEY_DEBUGINFOD,
};

extern const struct argp_option name_option_table[];

static inline bool name_options_has(int key)
{
    return key == KEY_DEBUG_DIR || key == KEY_DEBUGINFOD;
}

void name_options_handle(struct name_sources *sources, int key, const char *value);

/* Searches the folders, and says where that fell short. Call it once all options have been read. */
bool name_options_search(struct name_sources *sources, struct error *error);

/* Adds names to a dump that has been read, and says what was named and what was not. */
void name_options_apply(const struct name_sources *sources, const char *dump_name,
                        struct profile *profile, struct progress *progress);
