/* The image of a process that is kept in an ELF core file, as the kernel or gcore writes it. */
#pragma once

#include <sys/types.h>
#include <time.h>

#include "base/error.h"
#include "inspect/image.h"

struct core_facts {
    uint32_t pid, parent_pid;
    uid_t uid;
    gid_t gid;
    char *comm;
    string_list command;
    time_t written_at; /* when the file was last changed */
    bool is_whole;     /* the file is not cut short */
    string_list notes; /* sentences for the user, on what is missing */
};

struct process_image *core_image_open(const char *path, struct error *error);
const struct core_facts *core_image_facts(const struct process_image *image);
void core_image_close(struct process_image *image); /* NULL-safe */
