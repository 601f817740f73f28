/* What a capture is asked to do. */
#pragma once

#include "control/pause.h"
#include "model/program_choice.h"
#include "object/probe_plan.h"
#include "source/source.h"

/* Processes of now and later: all, or those that have one of the names and are in the cgroup. */
struct selection {
    string_list comms;
    char *cgroup; /* its folder, or NULL */
};

/* How the user wants calls to be seen. */
enum via {
    VIA_AUTO,
    VIA_UPROBES,
    VIA_GATE,
};

/* What becomes of the descendants that a process has when it is attached. */
enum offspring_choice {
    OFFSPRING_IGNORED,
    OFFSPRING_COUNTED, /* a note says how many were left out */
    OFFSPRING_TAKEN,   /* unless they are those of pid 1 or of a service manager */
    OFFSPRING_TAKEN_OF_ANY,
};

struct capture_options {
    uint32_t ring_size;                    /* a power of two */
    const struct custom_allocator *custom; /* may be NULL */
    const struct debug_folders *folders;   /* with debug files; may be NULL */
    const struct program_choice *programs; /* may be NULL */
    const char *folder;                    /* the working folder, or NULL */
    bool follow;
    bool ends_with_command; /* although its children run on */
    bool is_quiet;          /* no notice tells of costs */
    enum offspring_choice offspring;
    bool expects_crowds; /* the attached processes have many descendants */
    bool launches;
    bool scans;               /* each process is to be scanned, when it or the trace ends */
    bool seizes_at_exit;      /* a process that was not launched is scanned as it exits, too */
    bool trusts_libc;         /* even a new one, since this run is its trial */
    bool keep_ptrace;         /* a launched command stays supervised after its start */
    uint64_t sample_interval; /* 0 for none */
    uint64_t seed;
    enum via via;
    bool lacks_bpf;        /* the source sees no call, so every process needs a gate */
    bool clears;           /* a launched command's new blocks are to have no stale pointers */
    bool tells_allocators; /* its records are to say which allocator has served each call */
    bool spares_carriers;  /* a process whose own gate works gets no spliced one beside it */
    double max_overhead;   /* in percent of a core, or 0 */
    uint64_t max_pause_ns; /* 0 for none */
    struct interruptions interruptions; /* which end a pause */
    /* The AWAIT_ flags of the calls that can lead to a match stop. Any of them takes ptrace. */
    unsigned awaited_calls;
    const struct selection *selection; /* may be NULL */
    bool takes_offers; /* processes come and go while it runs; a selection needs it */
};

/* Whether a gate may write to a buffer. Beside BPF, one that samples reports to a probe instead. */
static inline bool capture_options_may_record(const struct capture_options *options)
{
    return options->lacks_bpf || (!options->sample_interval && options->via != VIA_UPROBES);
}
