/*
 * A few of memtrace's rules rest on how glibc works inside. For a glibc that they are not known to
 * hold for, a second memtrace traces a small program with that libc, and checks its own verdicts.
 */
#pragma once

#include "stack/code_map.h"

enum {
    OLDEST_TRIABLE_GLIBC = 34, /* the minor version, from which on threads need no other library */
    NEWEST_KNOWN_GLIBC = 43,   /* `make test-distros` has passed with it */
};

/* The second memtrace is started with this command, and finds the files at these descriptors. */
#define LIBC_TRIAL_COMMAND "try-libc"
enum {
    LIBC_TRIAL_LOADER = 3,
    LIBC_TRIAL_LIBC,
};

/* Its exit status is a sum of these. */
enum libc_fault {
    LIBC_MISJUDGES_FREES = 1,
    LIBC_MISJUDGES_LEAKS = 2,
    LIBC_UNTRIED = 4, /* it comes with both of the others */
};

/* The first shared glibc among the modules, or NULL. */
struct object *libc_trial_subject(const struct code_map *code);
/* Takes about a second. Returns a sum of enum libc_fault. */
unsigned libc_trial_run(const struct code_map *code, const struct object *libc);
/* For faults that are not 0. The caller frees the sentence. */
char *libc_trial_describe(struct object *libc, unsigned faults);
