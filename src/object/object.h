/*
 * An ELF file that a target has mapped. It stays open from when it is first seen until its frames
 * have their names, because by then the process, the file or its container may be gone.
 *
 * An address within an object is the ELF virtual address: what addr2line takes.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

#include "base/file_view.h"
#include "base/vector.h"
#include "base/word_map.h"

enum object_kind {
    OBJECT_UNREADABLE, /* not ELF, corrupt, or gone before it could be opened */
    OBJECT_NATIVE,
    OBJECT_GO,
    OBJECT_32_BIT,
    OBJECT_FOREIGN,
};

struct segment {
    uint64_t address;
    uint64_t file_offset;
    uint64_t size;
};

struct address_range {
    uint64_t start;
    uint64_t end;
};

struct object {
    /* These never change, so any thread may read them. */
    char *path; /* as the target sees it */
    char *build_id;
    struct stat status;
    enum object_kind kind;
    bool has_interpreter;
    uint64_t entry;
    struct address_range extent; /* of all that is loaded */
    uint64_t thread_local_bytes;
    VECTOR(struct segment) code;

    /* The thread that traces changes these two only while no symbolizer has the file open. */
    int descriptor;
    const struct file_view *files; /* shared */

    /* These belong to the thread that traces, which makes the frames and the plan on demand. */
    const struct probe_policy *policy; /* may be NULL */
    struct Elf *elf;
    struct call_frames *call_frames;
    struct probe_plan *probe_plan;
    word_set addresses;                  /* whose names may be asked for, each plus one */
    uint64_t used_ns;                    /* when a process was last seen to map it, */
    const struct file_view *users_files; /* and that one's view, which is only borrowed */
    bool is_closed;
    bool was_tried; /* a libc, with the result below; see capture/libc_trial.h */
    unsigned trial_faults;
};

typedef VECTOR(uint64_t) address_list;
typedef VECTOR(struct address_range) address_ranges;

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

const struct segment *object_segment_at(const struct object *object, uint64_t address);
/* Returns how many bytes of code it could read, as they are on disk. */
size_t object_read_code(const struct object *object, uint64_t address, void *buffer, size_t size);
/* The same for anything that is loaded from the file. It succeeds only in full. */
bool object_read_data(const struct object *object, uint64_t address, void *buffer, size_t size);

static inline bool address_range_holds(struct address_range range, uint64_t address)
{
    return range.start <= address && address < range.end;
}
