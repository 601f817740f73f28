/*
 * Adds names to a profile that was made without some debug files. The profile may come from anyone,
 * so a file is found by build id alone, and no path in the profile is opened.
 */
#pragma once

#include "names/names.h"
#include "profile/profile.h"

enum {
    LATER_NAMES_MAX_MODULES = 4096
};

enum naming_result {
    NAMING_READ, /* its debug file was found */
    NAMING_NO_BUILD_ID,
    NAMING_NO_FILE,
    NAMING_STRIPPED_FILE, /* the folders have only a copy without names */
    NAMING_NOT_TRIED,     /* it is past the limit of modules */
};

/* A module that lacked names. Its strings are the profile's. */
struct module_naming {
    const char *module;
    const char *build_id;
    enum naming_result result;
    const char *file;    /* the debug file, or NULL */
    const char *refusal; /* why a part of its names is still missing, or NULL */
    bool has_lines;      /* the debug file gave some */
    size_t gained;       /* the frames that have got a function, a line or inlined calls */
    size_t bare;         /* the frames that still have no function */
};

typedef VECTOR(struct module_naming) module_namings;

/* The frames get other indexes. The caller frees the list. */
module_namings later_names_add(struct profile *profile, const struct name_sources *sources,
                               struct progress *progress);
