/* The registers of a thread that is in a tracee stop. Its tracer must be the caller. */
#pragma once

#include "arch/threads.h"
#include "proc/procfs.h"

bool registers_read(uint32_t tid, struct general_registers *registers);
bool registers_write(uint32_t tid, const struct general_registers *registers);
/* For a thread that is leaving a system call. The kernel will not take these for its results. */
bool registers_write_outside_call(uint32_t tid, const struct general_registers *registers);
/* Returns how many words it has read, of at most ARCH_MAX_VECTOR_WORDS. */
size_t registers_read_set(uint32_t tid, unsigned set, uint64_t *words);
/* Whether a system call that the thread made now would change any but its general registers. */
bool registers_are_fragile(uint32_t tid);

/*
 * What is known of a thread since it was last resumed. Where there is an ARCH_CALL_NUMBER_SET, the
 * result of a call replaces its first argument, and a stopped thread no longer shows that.
 */
struct call_evidence {
    bool was_seen;  /* asleep in `call`, which was its sleep number `sleeps` */
    bool was_wound; /* memtrace has set it to start again, which a signal may yet have to undo */
    uint64_t sleeps;
    struct proc_call call;
};

/* To be called just before a thread is interrupted. False if that could show in the program. */
bool registers_gather_evidence(uint32_t tid, struct call_evidence *evidence);
/*
 * If the thread has stopped with its system call failing with EINTR, has the call start again. So
 * it does if the kernel's way to go on with the call could offend a seccomp filter. Returns whether
 * it has changed anything.
 */
bool registers_hide_interruption(uint32_t tid, const struct call_evidence *evidence);
/* Whether the thread may only be about to make a call. That looks the same as one wound back. */
bool registers_may_be_before_call(uint32_t tid, const struct call_evidence *evidence);
/* False if going on with this call, once interrupted, would take one that its filter forbids. */
bool registers_can_hide_interruption(uint32_t tid, long call);
