/*
 * Chooses the diversions for one process, by which landings its address space has free and by what
 * other tools have done to its code. It only reads from the process.
 */
#pragma once

#include "base/error.h"
#include "source/gate/journal.h"
#include "source/gate/stub_places.h"

/* A diversion at its place in the process. */
struct patch {
    struct code_change change;
    uint64_t instruction;
    uint8_t bytes[PROLOGUE_POINT_BYTES]; /* of the changed instruction */
    uint8_t length;
    unsigned breakpoint_mask; /* see diversion_breakpoint_mask */
    bool is_in_place;         /* an earlier plan has made it, with the same stubs */
};

typedef VECTOR(struct patch) patch_list;

/* The caller sets all but the last two members. */
struct patch_plan {
    int memory;
    struct stub_places places;
    const code_changes *earlier; /* from the journal */
    bool omits_requests;         /* those to valgrind */
    bool needs_obsolete;         /* else those are left out where they cannot be diverted */

    VECTOR(struct chosen_diversion) chosen;
    patch_list patches; /* in each module, those of the functions that give up a block come first */
};

/*
 * Covers every heap function of an object that is loaded at `bias`. The error is a clause that can
 * follow "since", and the plan is then of no use.
 */
bool patch_plan_add(struct patch_plan *plan, struct object *object, uint64_t bias,
                    struct error *error);
/* Lays out the stubs, and fills in `patches`. On failure it returns the object that had no room. */
struct object *patch_plan_finish(struct patch_plan *plan, struct error *error);
void patch_plan_free(struct patch_plan *plan);

/* Whether calls still take the diversion. */
bool patch_holds(int memory, const struct patch *patch);
