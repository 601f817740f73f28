/*
 * Names for addresses: function, file, line and inlined calls. It reads objects through handles of
 * its own, so it can run beside the thread that traces. Any thread may call it.
 */
#pragma once

#include "object/debug_sources.h"
#include "object/object.h"

struct symbolizer;

/* The strings last as long as the symbolizer. What is unknown is NULL or 0. */
struct source_frame {
    const char *function;
    const char *file;
    uint32_t line;
    bool inlined;
    const char *symbol; /* of the outermost frame, if its name is mangled */
};

typedef VECTOR(struct source_frame) source_frames;

/* A refusal's note has the module's base name between these two, and then the reason. */
#define NAME_REFUSAL_START "names in "
#define NAME_REFUSAL_MIDDLE " are missing: "

/* A debug file that is needed, and is missing or was not read. */
struct name_refusal {
    const char *module; /* the path of the object that lacks names */
    const char *note;   /* for the user */
};

typedef VECTOR(struct name_refusal) name_refusals;

/* `sources` is copied, and may be NULL. */
struct symbolizer *symbolizer_create(const struct debug_sources *sources);
void symbolizer_destroy(struct symbolizer *symbolizer);

/* Those met so far: one for an object, and only the first few. The caller frees the list. */
name_refusals symbolizer_refusals(struct symbolizer *symbolizer);

/* Does now what the first name in this object would have to wait for. */
void symbolizer_open_files(struct symbolizer *symbolizer, const struct object *object);

/* The variable or vtable that covers `address`, or NULL. */
const char *symbolizer_symbol(struct symbolizer *symbolizer, const struct object *object,
                              uint64_t address);

/* Replaces `frames` with at least one frame, innermost first. `object` may be NULL. */
void symbolizer_resolve(struct symbolizer *symbolizer, const struct object *object,
                        uint64_t address, source_frames *frames);

/* Finds the names at these addresses now, and gives them later also if the object is closed. */
void symbolizer_save(struct symbolizer *symbolizer, const struct object *object,
                     const address_list *addresses);

/*
 * While the caller has the lock, it may close or destroy an object whose files it has closed here.
 */
bool symbolizer_try_lock(struct symbolizer *symbolizer);
void symbolizer_close_files(struct symbolizer *symbolizer, const struct object *object);
void symbolizer_unlock(struct symbolizer *symbolizer);
