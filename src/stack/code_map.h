/* Which object lies where in one process. A map starts zeroed but for its first three members. */
#pragma once

#include "object/object_store.h"
#include "wire/wire.h"

/* A run of executable addresses. */
struct module {
    uint64_t start;
    uint64_t end;
    uint64_t bias;         /* the address in the process minus the address in the object */
    struct object *object; /* NULL for generated code */
};

typedef VECTOR(struct module) module_list;
typedef VECTOR(struct wire_library) library_list;

struct code_map {
    struct object_store *objects;
    const struct file_view *files;
    uint32_t tid; /* a running thread, through which /proc is read */
    module_list modules;
};

const struct module *code_map_find(const struct code_map *map, uint64_t address);

/* Adds what is mapped now and overlaps nothing known. */
void code_map_read_present(struct code_map *map);

/*
 * Makes the map match the loader's list. The list may be old news; it is the latest only while
 * `*changes` equals `change`.
 */
void code_map_apply_list(struct code_map *map, const library_list *libraries,
                         const volatile uint32_t *changes, uint32_t change);

void code_map_free(struct code_map *map);
