/*
 * Puts the gate into a running process, and diverts its allocators' functions to it. The process is
 * whole after every single write, so memtrace may die at any of them. The gate sleeps until its
 * probe is attached, or until recorder.h wakes it.
 *
 * The errors are clauses that can follow "since".
 */
#pragma once

#include "base/error.h"
#include "control/errand.h"
#include "proc/maps.h"
#include "source/gate/settings.h"
#include "stack/code_map.h"

struct splice;

struct splice_request {
    uint32_t pid;
    struct code_map *code;       /* gets the gate as a module */
    struct gate_wish wish;       /* for the first update */
    const address_list *samples; /* blocks that another gate has sampled, or NULL; likewise */
    bool is_supervised;          /* an errand then needs `stopped_tid` */
    uint32_t stopped_tid;
    bool wants_all;    /* fails if any allocator cannot be diverted */
    bool is_rehearsal; /* changes nothing */
    bool is_hurried;   /* these two as for an errand */
    bool has_own_filter;
};

enum splice_outcome {
    SPLICE_DONE,
    SPLICE_NEEDS_STOP,
    SPLICE_FAILED, /* nothing is diverted any longer */
};

struct splice *splice_create(void);
/*
 * Diverts the allocators that the code map has, as far as they are not yet. One that cannot be is
 * refused for good, and the others go on.
 */
enum splice_outcome splice_update(struct splice *splice, const struct splice_request *request,
                                  struct error *error);
/* For a splice that is done: where its gate starts, and the process's /proc/PID/mem. */
uint64_t splice_gate(const struct splice *splice);
int splice_memory(const struct splice *splice);
/* An errand with no calls yet. If its files cannot be opened later, it keeps them in `files`. */
struct errand splice_prepare_errand(const struct splice *splice,
                                    const struct splice_request *request,
                                    const struct proc_maps *maps, errand_files *files);
bool splice_has_diverted(const struct splice *splice, const struct object *object);
/* The same for its requests to valgrind. */
bool splice_has_diverted_requests(const struct splice *splice, struct object *object);
/* Why an allocator was refused, or NULL. */
const char *splice_first_refusal(const struct splice *splice);

enum splice_health {
    SPLICE_WHOLE,
    SPLICE_STALE,  /* it needs an update */
    SPLICE_BROKEN, /* likewise, and another tool has made calls miss the gate */
};

enum splice_health splice_check(const struct splice *splice);
/* The interval that the gate has now, which another memtrace may have chosen. */
uint64_t splice_interval(const struct splice *splice);
bool splice_set_interval(const struct splice *splice, uint64_t interval, uint64_t seed);

/*
 * Restores the code, unless another memtrace still uses the gate. It does the same in children that
 * have only inherited the diversions. The mappings stay, since a thread may be inside them.
 */
void splice_destroy(struct splice *splice, uint32_t pid);
