/* The daemon's folder of dumps, which stays under a size. */
#pragma once

#include "base/error.h"
#include "profile/profile.h"

struct dump_folder {
    const char *path;
    uint64_t limit;
    int descriptor;
};

/* Makes the folder if only its last part is missing, and checks that it can be written. */
bool dump_folder_open(struct dump_folder *folder, const char *path, uint64_t limit,
                      struct error *error);
void dump_folder_close(struct dump_folder *folder);

/* Writes the dump of a profile's last process, and removes the oldest others that no longer fit. */
char *dump_folder_write(struct dump_folder *folder, const struct profile *profile,
                        struct error *error);

/* The path of the folder's token file, which the caller frees. A new file gets `fresh_token`. */
char *dump_folder_token_path(struct dump_folder *folder, const char *fresh_token,
                             struct error *error);
