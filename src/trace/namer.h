/*
 * Turns captured stacks into stacks of named frames. It remembers its work, so a profile that
 * follows another costs only what is new, and a frame keeps its index from one to the next.
 */
#pragma once

#include "base/progress.h"
#include "object/symbolizer.h"
#include "profile/profile.h"
#include "stack/stack_store.h"

struct namer;

/* A captured stack, and the place in a profile that stays empty until the stack is named. */
struct wanted_stack {
    struct profile_stack *place;
    struct raw_stack captured;
};

typedef VECTOR(struct wanted_stack) wanted_stacks;

struct namer *namer_create(struct symbolizer *symbolizer, struct progress *progress);
void namer_destroy(struct namer *namer);

/*
 * Fills in the wanted stacks, and gives the profile its frames and a share in the namer's store.
 * The profile's labels move into that store too, so that it no longer depends on the ledgers.
 */
void namer_name_profile(struct namer *namer, const frame_list *captured,
                        const wanted_stacks *wanted, struct profile *profile);

/* Names one stack. The result lasts as long as the namer, and indexes namer_frames. */
struct profile_stack namer_name_stack(struct namer *namer, const frame_list *captured,
                                      struct raw_stack stack);
/* The array moves when more is named. */
const struct profile_frame *namer_frames(const struct namer *namer);
