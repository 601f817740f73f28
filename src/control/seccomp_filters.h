/* Works out what a thread's seccomp filters would do with a system call, before it is made. */
#pragma once

#include <linux/filter.h>
#include <stdint.h>

#include "arch/arch.h"
#include "base/vector.h"

typedef VECTOR(struct sock_filter) seccomp_program;
typedef VECTOR(seccomp_program) seccomp_filters;

struct seccomp_question {
    long number;
    uint64_t arguments[ARCH_ARGUMENT_REGISTERS];
    unsigned unknown_mask; /* a bit for each argument that could be anything */
};

/* For a thread in a tracee stop. It takes CAP_SYS_ADMIN, and a memtrace that has no filter. */
bool seccomp_filters_read(uint32_t tid, seccomp_filters *filters);
/* False too if the answer depends on what is unknown, or on where the call is made from. */
bool seccomp_filters_allow(const seccomp_filters *filters, const struct seccomp_question *question);
/*
 * For where they cannot be read: whether the thread has just the filters of memtrace's own, as in
 * one container. Those are then asked by making the call, with arguments that make it fail.
 */
bool seccomp_filters_are_own(uint32_t tid);
bool seccomp_filters_own_allow(const struct seccomp_question *question);
void seccomp_filters_free(seccomp_filters *filters);
