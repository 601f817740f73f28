/* One thread of a process that is paused or dead, and the registers that a scan starts from. */
#pragma once

#include <stdint.h>

#include "arch/unwind.h"
#include "base/vector.h"

struct thread_state {
    uint32_t tid;
    bool has_ended;       /* by itself, and the kernel only has yet to remove it */
    bool is_still;        /* it runs none of its code. Only then are the members below known. */
    bool is_in_call;      /* a system call */
    bool is_at_milestone; /* it is inside exit or exec, and the position is that of their caller */
    long call;            /* the number of that system call */
    struct unwind_position position;
    uint64_t thread_pointer;
    VECTOR(uint64_t) registers; /* the values of those that may hold pointers */
};

typedef VECTOR(struct thread_state) thread_list;

static inline void thread_list_free(thread_list *threads)
{
    VECTOR_FOR_EACH(thread, threads)
        vector_free(&thread->registers);
    vector_free(threads);
}
