/* What is known of a process apart from its memory. There is one for each program a pid runs. */
#pragma once

#include <stdint.h>

#include "base/file_view.h"
#include "base/vector.h"
#include "model/fields.h"

enum ending {
    ENDING_NONE,
    ENDING_CODE,
    ENDING_SIGNAL,
    ENDING_EXEC,
    ENDING_UNKNOWN,
};

enum sampler_kind {
    SAMPLER_NONE,
    SAMPLER_GATE,
    SAMPLER_BPF,
    SAMPLER_COUNT,
};

struct process_facts {
    uint32_t pid;
    uint32_t parent_pid;
    char *comm;
    char *executable; /* its path, as the process sees it; may be NULL */
    string_list command;
    char *cgroup; /* these three may be NULL */
    char *unit;
    char *container;
    bool has_user;
    uid_t uid;
    gid_t gid;
    bool from_start;
    FACT_FIELDS(FIELD_DECLARE)
    enum ending ending;
    int ending_number;
    bool was_let_go;         /* at end_ns, while it ran on */
    bool was_too_costly;     /* and was let go for that; no dump has this */
    bool is_whole_fork;      /* all that held blocks at its fork is known, and each call since */
    bool scan_asked;         /* it is to be scanned when it, or the trace, ends */
    bool withholds_findings; /* memtrace does not understand its allocator; a note says more */
    char *unread;            /* what may hold pointers that the scan could not read, or NULL */
    const char *touch_gap;   /* why not all page faults were sampled, or NULL; no dump has this */
    enum sampler_kind sampler;
    bool via_gate;          /* its calls were last seen by a gate that records them */
    bool has_objects;       /* the pool OBJECTS_POOL is Python's own, and so lies beside the heap */
    bool omits_via;         /* it is from a dump without that key, and is written back as it was */
    char *own_suppressions; /* what its __lsan_default_suppressions returns, or NULL */
    string_list allocators;
    string_list notes;             /* what memtrace could not see, and why */
    const struct file_view *files; /* shared; NULL where it is not at hand */
};

struct process_facts process_facts_copy(const struct process_facts *facts);
void process_facts_free(struct process_facts *facts);

/* Why it was not scanned, as a note says, or NULL. */
const char *process_scan_failure(const struct process_facts *facts);
/* Replaces the note on why it was not scanned. `reason` is NULL after a successful scan. */
void process_note_scan(struct process_facts *facts, const char *reason);
/* The same for the note that begins with `subject`, and goes on with `rest` unless that is NULL. */
void process_replace_note(struct process_facts *facts, const char *subject, const char *rest);

static inline bool process_is_traced(const struct process_facts *facts)
{
    return facts->ending == ENDING_NONE && !facts->was_let_go;
}

/* Whether a lack of findings would mean that it has made no bad free. */
static inline bool process_knows_findings(const struct process_facts *facts)
{
    return facts->allocators.count && !facts->withholds_findings && !facts->sampler;
}

/* The container, or else the systemd unit, that it runs in. NULL if there is neither. */
static inline const char *process_owner(const struct process_facts *facts)
{
    return facts->container ?: facts->unit;
}

/* A process that was selected, and is not traced. */
struct skipped_process {
    uint32_t pid;
    char *comm;
    char *reason;
};

typedef VECTOR(struct skipped_process) skipped_list;

void skipped_list_append(skipped_list *list, const skipped_list *more);
void skipped_list_free(skipped_list *list);
