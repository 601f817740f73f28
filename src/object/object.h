/*
 * object/ reads the ELF files that targets have mapped. It answers four questions about a file:
 *
 * - Where do its probes go? See probe_plan.h.
 * - Where can its allocator's calls be diverted to a spliced gate? See diversion_plan.h.
 * - How does a stack walk get past a frame in it? See call_frames.h.
 * - Which function and line is at an address? See symbolizer.h.
 *
 * This header has the file itself, and object_store.h has all the files of one run. An object stays
 * open from when it is first seen until its frames have their names, because by then the process,
 * the file or its container may be gone. An address within an object is the ELF virtual address:
 * what addr2line takes.
 *
 * An object owns its two plans and its two tables, and object.c destroys them. So the files that
 * make those use only the members of an object and the inline functions below.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

#include "arch/machine_code.h"
#include "base/file_view.h"
#include "base/span.h"
#include "base/vector.h"
#include "base/word_map.h"

enum object_kind {
    OBJECT_UNREADABLE, /* not ELF, corrupt, or gone before it could be opened */
    OBJECT_NATIVE,
    OBJECT_GO,
    OBJECT_32_BIT,
    OBJECT_FOREIGN,
};

struct object {
    /* These never change, so any thread may read them. */
    char *path; /* as the target sees it */
    char *build_id;
    struct stat status;
    enum object_kind kind;
    bool has_interpreter;
    bool has_fixed_addresses;
    uint64_t entry;
    struct span extent; /* of all that is loaded */
    uint64_t thread_local_bytes;
    segment_list loaded;
    segment_list code; /* the executable ones among those */

    /* The thread that traces changes these two only while no symbolizer has the file open. */
    int descriptor;
    const struct file_view *files; /* shared */

    /* These belong to the thread that traces, which makes the tables and the plans on demand. */
    const struct probe_policy *policy; /* may be NULL */
    struct Elf *elf;
    struct frame_table *frame_table;
    struct callee_table *callee_table;
    struct probe_plan *probe_plan;
    struct diversion_plan *diversion_plan;
    word_set addresses; /* whose names may be asked for; each key is the address plus one */
    uint64_t used_ns;   /* when a process was last seen to map the file */
    const struct file_view *users_files; /* the view of that process, which is only borrowed */
    bool is_closed;
    bool was_tried; /* it is a libc, and has been through the trial of capture/libc_trial.h */
    unsigned trial_faults; /* what that trial found */
};

/* Takes over `descriptor`, which may be -1. Never fails: see `kind`. */
struct object *object_create(int descriptor, const char *path, const struct file_view *files);
void object_destroy(struct object *object);

/* Keeps only what names the object in a profile. */
void object_close(struct object *object);
/* Takes over `descriptor` and returns true, if it has the content that the closed object had. */
bool object_reopen(struct object *object, int descriptor, const struct file_view *files);

void object_note_address(struct object *object, uint64_t address);
address_list object_list_addresses(const struct object *object);

/* Whether the file still has the content that it had when it was opened. */
bool object_is_unchanged(const struct object *object);

static inline struct machine_code object_code(const struct object *object)
{
    return (struct machine_code){object->descriptor, &object->code};
}

/* Its data as well as its code. */
static inline struct machine_code object_loaded(const struct object *object)
{
    return (struct machine_code){object->descriptor, &object->loaded};
}

/* Reads what the file has at an address. It succeeds only in full. */
static inline bool object_read(const struct object *object, uint64_t address, void *buffer,
                               size_t size)
{
    return machine_code_read(object_loaded(object), address, buffer, size) == size;
}

/* NULL if the address is not code. */
static inline const struct segment *object_segment_at(const struct object *object, uint64_t address)
{
    return machine_code_segment_at(object_code(object), address);
}
