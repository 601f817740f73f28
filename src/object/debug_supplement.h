/*
 * The file into which dwz has moved what several debug files share. They name it in
 * .gnu_debugaltlink, with its build id, or in DWARF 5's .debug_sup, with a checksum that its own
 * .debug_sup repeats.
 */
#pragma once

#include <elfutils/libdw.h>
#include <stdbool.h>

/* A zeroed one says that there is no such file. */
struct debug_supplement {
    char *path;
    char *id;         /* in hex, or NULL if nothing could prove that a file is the right one */
    bool is_standard; /* the id is a checksum of .debug_sup, and no build id */
};

struct debug_supplement debug_supplement_of(Dwarf *dwarf);
void debug_supplement_free(struct debug_supplement *supplement);

/* The checksum by which others know this file, in hex, or NULL. The caller frees it. */
char *debug_supplement_own_id(Elf *elf);
