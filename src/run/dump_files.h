/* The dumps of one run: their names, and what happens when one cannot be written. */
#pragma once

#include "base/output.h"
#include "profile/profile.h"

struct dump_files {
    struct output *output;
    char *default_name;
    const struct user *owner;
    unsigned numbered;
};

/* `path` may be NULL. Fails now if the dump could not be written later. */
bool dump_files_open(struct dump_files *files, const char *path, const char *comm, uint32_t pid,
                     const struct user *owner, struct error *error);
void dump_files_close(struct dump_files *files);

/* On failure, saves the dump in the temporary folder instead, and says so in the error. */
bool dump_files_write(struct dump_files *files, const struct profile *profile, struct error *error);
/* Writes the next of NAME.1.json, NAME.2.json and so on, and returns its path. */
char *dump_files_write_numbered(struct dump_files *files, const struct profile *profile,
                                struct error *error);
