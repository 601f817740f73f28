/*
 * Places an object's probes in one process. The kernel removes a probe when its link is closed,
 * also by memtrace's death. It fails to only if SIGKILL comes while it is placing or removing one.
 */
#pragma once

#include "object/object.h"
#include "source/uprobes/programs.h"

/* A link has either a descriptor or a `perf`. */
struct link {
    int descriptor; /* of a multi link, or of a perf event with no program */
    struct bpf_link *perf;
    const struct object *object; /* whose probes it places, or NULL */
    unsigned groups;             /* that were asked for with it */
    bool is_late;                /* it sees munmap only after the system call */
};

typedef VECTOR(struct link) link_list;

struct link_request {
    struct object *object;
    uint32_t tid; /* a running thread of the process */
    uint32_t ticket;
    bool perf_links;
    bool for_borrower;
    unsigned groups; /* a set of enum probe_group */
};

/* Adds to `links`, also when it fails part of the way. */
bool links_attach(struct programs *programs, const struct link_request *request, link_list *links,
                  struct error *error);

/* Places probes that do nothing in memtrace's own process. Returns whether all are in place. */
bool links_attach_to_self(struct programs *programs, const uint64_t *offsets, size_t count,
                          link_list *links);

void link_close(struct link link);
