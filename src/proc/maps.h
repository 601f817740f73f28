/* A process's mappings, and the files behind them. Any thread's id works as `pid`. */
#pragma once

#include <sys/stat.h>
#include <sys/vfs.h>

#include "proc/procfs.h"

struct proc_mapping {
    uint64_t start;
    uint64_t end;
    uint64_t file_offset;
    dev_t device;
    uint64_t inode;
    bool readable;
    bool writable;
    bool executable;
    bool shared;
    const char *path; /* empty for anonymous memory */
};

struct proc_maps {
    VECTOR(struct proc_mapping) mappings;
    char *text;
    int failure; /* the errno value if they could not be read, and else 0 */
};

/* Empty if the process is gone. */
struct proc_maps proc_read_maps(uint32_t pid);
const struct proc_mapping *proc_maps_find(const struct proc_maps *maps, uint64_t address);
const struct proc_mapping *proc_maps_find_named(const struct proc_maps *maps, const char *path);
/* Whether it is a part of a program or a library: of a file that has code mapped close by. */
bool proc_mapping_is_of_module(const struct proc_maps *maps, const struct proc_mapping *mapping);
/* Looks at the mapped file without opening it. One without a name takes CAP_CHECKPOINT_RESTORE. */
bool proc_stat_mapping(uint32_t pid, const struct proc_mapping *mapping, struct stat *status,
                       struct statfs *system);
/* Reading a device's memory can change it. */
bool proc_mapping_is_device(uint32_t pid, const struct proc_mapping *mapping);
/* The same, as far as the name tells. */
bool proc_path_suggests_device(const char *path);
void proc_maps_free(struct proc_maps *maps);
/* The path under /proc that leads to the mapped file, to be freed. */
char *proc_link_to_mapping(uint32_t pid, const struct proc_mapping *mapping);
/* Whether such paths can be followed, which takes CAP_CHECKPOINT_RESTORE. */
bool proc_can_open_mappings(uint32_t pid, const struct proc_maps *maps);
/* Opens the mapped file itself, even if it has been deleted or replaced. */
int proc_open_mapping(uint32_t pid, const struct proc_mapping *mapping,
                      const struct file_view *files);

/* Opens the program that the process runs. `path` receives its name, to be freed, or NULL. */
int proc_open_program(uint32_t pid, char **path);
/* Only that path, or NULL. The caller frees it. */
char *proc_read_executable(uint32_t pid);
