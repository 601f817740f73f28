/* What an ELF file itself says about the package that it was built for. */
#pragma once

#include <stdbool.h>

/* A zeroed one says nothing. */
struct provenance {
    /* Its debug link is named after its build id, as when debhelper makes a debug package. */
    bool has_debug_package;
    char *package; /* "NAME VERSION" from .note.package, or NULL; the caller frees it */
};

/* Fails unless the file has this build id. */
bool provenance_read(int descriptor, const char *build_id, struct provenance *provenance);
