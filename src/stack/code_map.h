/* Which object lies where in one process.  */
#pragma once

#include "object/object_store.h"
#include "proc/maps.h"

/* A run of executable addresses. */
struct module {
    uint64_t start;
    uint64_t end;
    uint64_t bias;         /* the address in the process minus the address in the object */
    struct object *object; /* NULL for generated code */
};

typedef VECTOR(struct module) module_list;

enum {
    LIBRARY_PATH_SIZE = 512
};

#define LIBRARY_ANY_INODE UINT64_MAX /* from a gate, which cannot see it; its path must do */

/* One entry of the dynamic loader's list. */
struct library {
    uint64_t bias;
    uint64_t dynamic_address;
    uint64_t inode; /* 0 if unknown */
    char path[LIBRARY_PATH_SIZE];
};

typedef VECTOR(struct library) library_list;

/* The caller sets objects, files and tid, and zeroes the modules. */
struct code_map {
    struct object_store *objects;
    const struct file_view *files;
    uint32_t tid; /* a running thread, through which /proc is read */
    module_list modules;
    struct module spliced; /* the spliced gate, which no loader lists; its object may be NULL */
};

const struct module *code_map_find(const struct code_map *map, uint64_t address);

/* Adds an executable mapping, unless it overlaps a known object. `object` may be NULL. */
void code_map_add_mapping(struct code_map *map, const struct proc_mapping *mapping,
                          struct object *object);

/* Adds what is mapped now and overlaps no known object. */
void code_map_read_present(struct code_map *map);

/*
 * For the code of a spliced gate. The other calls pass over those, since one may still be empty.
 * `copy` is a file with the same content, which it takes over, or -1 to open the mapped one.
 */
bool code_map_add_spliced(struct code_map *map, const struct proc_mapping *mapping, int copy);

/*
 * Makes the map match the list that the loader had after its change number `change`. `*changes` is
 * how many it has made by now. While the two differ, the process may have other files mapped.
 */
void code_map_apply_list(struct code_map *map, const library_list *libraries,
                         const volatile uint32_t *changes, uint32_t change);

void code_map_free(struct code_map *map);
