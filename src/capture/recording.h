/*
 * What every part of a capture needs: what was asked for, where events come from and go, and the
 * time.
 */
#pragma once

#include "capture/options.h"
#include "capture/sink.h"

enum ptrace_role {
    ROLE_NONE,
    ROLE_SUPERVISOR,   /* of a launched command, whose processes wait for their probes */
    ROLE_MATCH_TRACER, /* of running processes, only for a match stop */
};

/* The user is told of each of these once in a run. */
enum notice_topic {
    TOPIC_SAMPLING_COST,
    TOPIC_OVERHEAD,
    TOPIC_HANDOVER,
    /* These are warnings, which a quiet run gives too. */
    TOPIC_REFUSED_PTRACE,
    TOPIC_SET_USER_ID,
};

struct recording {
    struct capture_options options;
    struct capture_sink sink;
    struct source *source;
    struct source_host host;        /* which the gates' records go to as well */
    int bell;                       /* an eventfd that wakes the tracing thread */
    VECTOR(struct process *) gated; /* those that have a recorder */
    uint64_t origin_ns;             /* on the monotonic clock; the sink's times count from here */
    enum ptrace_role role;
    uint32_t match_tid;   /* the thread that a match stop has been asked for, or 0 */
    bool is_announced;    /* the sink has been told that it is ready */
    bool is_closing;      /* no further process or module is taken in */
    string_list notices;  /* yet to be passed on */
    unsigned told_topics; /* a bit for each */
};

void recording_announce(struct recording *recording);
/* These two take `text` over. It reaches the sink with the next recording_pass_on_notices. */
void recording_notice(struct recording *recording, char *text);
void recording_notice_once(struct recording *recording, enum notice_topic topic, char *text);
/* Does nothing before the announcement. */
void recording_pass_on_notices(struct recording *recording);
uint64_t recording_elapsed_ns(const struct recording *recording);

static inline uint64_t recording_relative_ns(const struct recording *recording, uint64_t time_ns)
{
    return time_ns > recording->origin_ns ? time_ns - recording->origin_ns : 0;
}
