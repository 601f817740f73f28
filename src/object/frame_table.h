/*
 * Finds the unwind rule for an address: in the object's call frame information, or else by reading
 * its code. Planning probes needs such rules, so this file must not ask for the plan. Other folders
 * use call_frames.h.
 */
#pragma once

#include "arch/epilogue.h"
#include "object/go_table.h"

/* What tells the outermost frames of an object where they have no call frame information. */
struct outermost_signs {
    bool has_loader; /* glibc's, whose entry code calls the constructors */
    struct exit_functions exits;
};

/* The rule has no frame id. Its kind is UNWIND_CUT where nothing is known. */
union unwind_rule frame_table_rule(struct object *object, struct outermost_signs signs,
                                   uint64_t address);

/* The table of the object's Go functions, which is empty for most. */
const struct go_table *frame_table_go(struct object *object);

void frame_table_destroy(struct frame_table *table);
