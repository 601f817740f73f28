/* Tells which glibc a file is. */
#pragma once

#include "object/object.h"

/*
 * The minor version of a shared glibc, by its banner. One that is still in development counts as
 * the next, and one without a banner as the newest that there could be.
 */
unsigned libc_version_read(const struct object *object);
