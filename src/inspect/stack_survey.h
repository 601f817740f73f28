/*
 * Finds the stacks of a paused process, and the parts of them that hold nothing in use. A part is
 * called dead only where that is certain, since a pointer there no longer counts.
 */
#pragma once

#include "inspect/inspect.h"

struct stack_survey {
    VECTOR(struct root_area) stacks;
    span_list dead;
};

/* `mapped` has the ranges that the process was seen to map. The caller frees both lists. */
struct stack_survey stack_survey_take(const struct inspection *inspection,
                                      const mapping_list *mapped);
