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

struct way_request {
    span_list targets; /* merged, and not empty */
    span_list ignored; /* merged; ways that start here do not count */
    bool has_fixed_addresses;
};

static inline bool way_request_counts(const struct way_request *request, uint64_t from, uint64_t to)
{
    return span_list_holds(&request->targets, to) && !span_list_holds(&request->ignored, from);
}

/*
 * Whether anything may lead to one of the targets: a branch, or its address in an instruction or in
 * a pointer. The segments may hold data too.
 */
bool distant_branches_find_any_way(struct machine_code code, const struct way_request *request);
