/* Searches all of a file's code for the ways into a range, without decoding it. */
#pragma once

#include "arch/machine_code.h"
#include "base/span.h"

typedef void branch_visitor(void *context, uint64_t branch, uint64_t target);

/*
 * Visits all bytes that look like a long jump or a call to one of `targets`. They may lie inside
 * another instruction, and the same ones may be visited twice.
 */
void distant_branches_visit(struct machine_code code, struct span targets, branch_visitor *visitor,
                            void *context);

/*
 * The same for the other ways to one of `targets`: a short jump, and its address in an instruction
 * or in a pointer. The segments may hold data too.
 */
void distant_branches_visit_other_ways(struct machine_code code, struct span targets,
                                       branch_visitor *visitor, void *context);
