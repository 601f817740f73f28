/*
 * gate/ is the code that runs inside a target. To sample, it counts the allocator's calls, and lets
 * only the chosen ones reach a probe. That takes no ledger, thread, file, lock or system call.
 *
 * It is built in two forms, which share what this header declares:
 *
 * - The preloaded gate is a library that defines malloc and its kin. See preloaded.h.
 * - The spliced gate is mapped into a running process, and needs no libc. It can also record every
 *   call. See spliced.h.
 */
#pragma once

#include "wire/gate.h"
#include "wire/samples.h"
#include "wire/sampling.h"

#pragma GCC visibility push(hidden)

#define RARELY __attribute__((noinline))

/* ---- settings.c: whether memtrace is attached, and how it samples ---- */

extern volatile struct gate_state gate_state;

/* ---- arch/: the probe ---- */

void gate_probe(enum gate_call call, const void *block, size_t size, uint64_t interval);

/* Where memtrace has no BPF, a spliced gate writes its samples to the buffer instead. */
#ifdef GATE_IS_SPLICED
void gate_report(enum gate_call call, const void *block, size_t size, uint64_t interval);
#else
#define gate_report gate_probe
#endif

/* ---- sampling.c: which calls reach the probe ---- */

extern struct samples gate_samples; /* those that are live */

/* Counts the bytes of a call, and returns whether it is a sample. */
bool gate_decide(struct sampler *sampler, size_t size);
/* `interval` is the sampler's when it decided. Returns `block`, which may be NULL. */
void *gate_report_sample(struct sampler *sampler, void *block, size_t size, uint64_t interval);
/* Returns whether the block may have been sampled, and has then reported the call. */
bool gate_report_release(const struct sampler *sampler, void *block, enum gate_call call);
void gate_report_realloc_end(void *block, bool is_still_there);

#pragma GCC visibility pop
