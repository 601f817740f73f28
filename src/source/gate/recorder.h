/*
 * The tracer's side of a spliced gate's recorder: it gives the process a buffer, wakes the
 * recorder, and hands what that writes to a host. One memtrace at a time can record a process.
 */
#pragma once

#include "source/buffer/reader.h"
#include "source/gate/splice.h"

struct recorder;

struct recorder_request {
    const struct splice *splice; /* it is done, and outlasts the recorder */
    const struct splice_request *splicing;
    const struct source_host *host;
    void *process;
    struct address_space *space;
    int bell; /* an eventfd, which is written to when there is a reason to deliver soon */
    uint32_t buffer_bytes;
    unsigned awaited_calls;
    uint64_t sample_interval; /* 0 for none */
    uint64_t seed;
    bool follows_loader; /* there is no BPF to do that */
    bool has_just_begun; /* the process has called exec, and has run none of its code */
    bool clears;         /* see gate/recorder/clearing.h */
};

/* What may change while it records. */
struct recorder_wishes {
    bool may_wait;
    bool waits_at_exit;
};

/* The recorder still sleeps. The error is a clause that can follow "since". */
struct recorder *recorder_open(const struct recorder_request *request, struct error *error);
void recorder_configure(struct recorder *recorder, struct recorder_wishes wishes);
/* Call it after the splice has taken in new modules, and before the recorder is woken. */
void recorder_take_modules(struct recorder *recorder);
void recorder_wake(struct recorder *recorder);
/* No call is recorded from this moment on, and no thread waits. Earlier calls are still delivered.
 */
void recorder_silence(struct recorder *recorder);
void recorder_close(struct recorder *recorder);

struct reader *recorder_reader(struct recorder *recorder);
/* Where the process has the number of its next record. */
uint64_t recorder_counter_address(const struct recorder *recorder);
/* Of the chunks that it has filled, which count as its own shared memory. */
uint64_t recorder_resident_bytes(const struct recorder *recorder);
/* To the process so far, as estimated. */
uint64_t recorder_cost_ns(const struct recorder *recorder);

enum recorder_news {
    RECORDER_WAS_OVERWRITTEN = 1, /* it has started afresh, and has counted what was lost */
    RECORDER_IS_CONFINED = 2,     /* it makes no system call, and so cannot ring */
};

/* Call it after each round of delivering, and with `is_thorough` several times a second. */
unsigned recorder_check(struct recorder *recorder, bool is_thorough);
/* Whether the bell has rung since the last call. With `will_sleep`, the next ring wakes memtrace.
 */
bool recorder_has_rung(struct recorder *recorder, bool will_sleep);

/* Whether the thread has got as far as waiting for this record. */
bool recorder_is_waiting(const struct recorder *recorder, const struct waiter *waiter);
/*
 * For a waiter in a tracee stop. It takes the thread out of the gate, so that a debugger finds it
 * in the program's own code.
 */
void recorder_lead_out(const struct recorder *recorder, const struct waiter *waiter);
