/* Reduces a stack to what a reader needs: the frame to blame, what it called, and who called it. */
#pragma once

#include "analysis/wrappers.h"

/* What stands in for the frames that are not known. */
#define LABEL_NO_STACK "[no stack]"
#define LABEL_STACK_CUT "[stack cut]"

struct folding_options {
    bool unfold; /* blame the innermost frame, and keep names whole */
    string_list wrappers;
};

/* Remembers what it has worked out for each frame of one profile. */
struct folding;

struct folding *folding_create(const struct profile *profile,
                               const struct folding_options *options);
void folding_destroy(struct folding *folding);
/* Goes on with a later profile of the same run, whose frames keep their indexes. */
void folding_move_to(struct folding *folding, const struct profile *profile);

/* The function's name for display, or NULL. Equal names are the same pointer. */
const char *folding_name(struct folding *folding, uint32_t frame);
/*
 * A copy that lasts from one profile to the next, and is the same for equal texts. NULL stays NULL.
 */
const char *folding_keep(struct folding *folding, const char *text);

enum ownership folding_ownership(struct folding *folding, uint32_t frame);

/* The depth of the first frame in the user's own code, or of the best there is. 0 if empty. */
size_t folding_blame(struct folding *folding, const struct profile_stack *stack);
/* The name of what the frame at `depth` has called, or NULL. */
const char *folding_callee(struct folding *folding, const struct profile_stack *stack,
                           size_t depth);

/* "function (file:line)", or what is known of them. The caller frees the result. */
char *folding_describe_frame(struct folding *folding, uint32_t index);
char *folding_describe_site(struct folding *folding, const struct profile_stack *stack);
/* "file:line" with `file` as given, or else "module+offset". */
char *describe_place(const struct profile_frame *frame, const char *file);

typedef VECTOR(uint32_t) frame_indexes;

/* The callers beyond `depth`, without runtime frames and with each function once. */
frame_indexes folding_callers(struct folding *folding, const struct profile_stack *stack,
                              size_t depth, size_t limit);
