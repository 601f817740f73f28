/* Finds out, from what this machine knows, which package or file would name a bare offset. */
#pragma once

#include "names/names.h"
#include "profile/profile.h"

enum remedy_kind {
    REMEDY_NONE,      /* the module's debug file has been read, or has no name for the offset */
    REMEDY_INSTALLED, /* a file in this machine's debug folder has the name */
    REMEDY_PACKAGE,
    REMEDY_FILE,
    REMEDY_RETRACE, /* no build id is known, so no file could be proven to match */
};

struct remedy {
    enum remedy_kind kind;
    char *debug_package; /* "NAME=VERSION", as apt takes it */
    bool is_dbgsym;      /* its name is a convention, and it is in an archive of its own */
    char *origin;        /* for a file: the package that the module says it is from, or NULL */
};

/* `frame` has a module and no function. */
struct remedy remedy_find(const struct profile *profile, const struct profile_frame *frame,
                          const struct name_sources *sources);
void remedy_free(struct remedy *remedy);
