/*
 * Replaces frames in all stacks of a profile. One return address has a frame for each inlined call
 * and one for its function, so its frames are replaced together, and a stack's depth may change.
 */
#pragma once

#include "base/word_map.h"
#include "profile/profile.h"

/* The frames of one return address, innermost first. They point into one of the stacks. */
struct call_site {
    const uint32_t *frames;
    uint32_t count;
};

typedef VECTOR(struct call_site) call_sites;

struct replacement {
    uint64_t key; /* the index of the outermost frame that it replaces, plus one */
    uint32_t first;
    uint32_t count;
};

/* A zeroed one replaces nothing. */
struct restacking {
    VECTOR(struct profile_frame) frames;
    WORD_MAP(struct replacement) replacements;
};

static inline uint32_t call_site_outer(const struct call_site *call)
{
    return call->frames[call->count - 1];
}

/* Each call site of the profile, once. The caller frees the list. */
call_sites restacking_list_calls(struct profile *profile);

/* Give all the new frames of a call site in a row, innermost first. */
void restacking_add_frame(struct restacking *restacking, const struct call_site *call,
                          const struct profile_frame *frame);
/* If there is anything to replace, the frames get new indexes, and those of no stack are dropped.
 */
void restacking_apply(const struct restacking *restacking, struct profile *profile);
void restacking_free(struct restacking *restacking);
