/* Finds the variables that a short function uses, for those that a stripped file does not name. */
#pragma once

#include "arch/machine_code.h"
#include "base/span.h"

/* A variable that other files may replace is reached through a slot that the loader fills. */
struct data_reference {
    uint64_t slot;   /* or 0 */
    uint64_t offset; /* from the address in that slot, or else the variable's own address */
};

typedef VECTOR(struct data_reference) data_references;

/* What its first instructions read, write or take the address of, in their order. */
data_references data_references_find(struct machine_code code, struct span function);

/* The address that it returns, if it has no branch. It is all zeros if that is not known. */
struct data_reference data_references_find_result(struct machine_code code, struct span function);
