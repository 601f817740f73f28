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

struct namer *namer_create(struct symbolizer *symbolizer, struct progress *progress);
void namer_destroy(struct namer *namer);

/* The profile's stacks hold ids from `captured` before. After, it borrows from the namer. */
void namer_name_profile(struct namer *namer, const frame_list *captured, struct profile *profile);

/* The same for one stack, whose indexes are into the frames below. These move when more is named.
 */
void namer_name_stack(struct namer *namer, const frame_list *captured, struct profile_stack *stack);
const struct profile_frame *namer_frames(const struct namer *namer);
