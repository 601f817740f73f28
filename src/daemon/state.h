/* The inside of the daemon, for the files of this folder. */
#pragma once

#include <pthread.h>

#include "daemon/census.h"
#include "daemon/daemon.h"

/* A tracer, and when its clock began on the daemon's. */
struct shifted_tracer {
    struct tracer *tracer;
    uint64_t shift_ns;
};

struct open_case {
    uint32_t pid;
    pid_list *pids;
    struct shifted_tracer own; /* none for a gated process */
    uint64_t end_ns;
};

struct closed_case {
    struct profile *profile; /* on the daemon's clock; borrows nothing */
    int process;             /* a pidfd, or -1 */
    char *suspect;           /* its fastest growing line, or NULL */
    uint64_t bytes_per_second;
};

struct daemon {
    struct daemon_options options;
    uint64_t start_ns;
    uint64_t next_census_ns;
    struct census census;
    bool said_limit;
    uint64_t rest_until_ns; /* nothing is traced before, since memory has run out; or 0 */

    pthread_mutex_t lock; /* for changing these, and for reading them on another thread */
    VECTOR(struct open_case) open_cases;
    VECTOR(struct closed_case) closed_cases;
    struct shifted_tracer gated;
    size_t watched;
    uint64_t case_count;
};

/* daemon.c. `pids` is NULL for the tracer of the gated processes. */
bool daemon_start_tracer(struct daemon *daemon, const pid_list *pids,
                         struct shifted_tracer *started, struct error *error);
void daemon_end_tracer(struct tracer *tracer);

/* cases.c */
void cases_open(struct daemon *daemon, struct resident *resident);
void cases_close_due(struct daemon *daemon, bool all);
/* Returns whether that gated process had a case. */
bool cases_close_pid(struct daemon *daemon, uint32_t pid);
/* Says what a profile of one pid shows, and writes its dump. Takes the profile over. */
void cases_conclude(struct daemon *daemon, struct profile *profile, uint64_t shift_ns, bool keep);
void cases_forget_closed(struct daemon *daemon);
bool closed_case_has_ended(const struct closed_case *closed);

/* gated.c */
void gated_add(struct daemon *daemon, uint32_t pid);
/* Of one pid, or NULL if that is not sampled. */
struct profile *gated_profile(struct daemon *daemon, uint32_t pid);
void gated_check_endings(struct daemon *daemon);
void gated_dump_all(struct daemon *daemon);
void gated_stop(struct daemon *daemon);
