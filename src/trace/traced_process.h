/* What a run keeps of one process: its facts, its ledger, its latest scan and its looks. */
#pragma once

#include "capture/capture.h"
#include "ledger/ledger.h"
#include "resident/resident.h"
#include "trace/object_types.h"

struct scan_result {
    struct scan *scan; /* NULL if there is none; has its graph only if that was asked for */
    struct look look;  /* that was taken in the same pause, if any */
    module_list modules;
    uint64_t pause_ns;
    enum scan_occasion occasion;
    /* A process that runs on is shown as it was at its scan, since the two must agree. */
    struct process_facts facts;
    struct ledger_summary summary;
    uint64_t time_ns;
};

struct process_looks {
    struct look first; /* only of a process that was attached to */
    struct look latest;
    resident_points timeline;

    /* For lookout.h */
    bool is_under_way;
    bool is_over;
    uint64_t offered_ns;     /* when the latest was begun */
    uint64_t resident_bytes; /* as the ledger had them then */
    uint64_t cost_ns;
};

struct traced_process {
    const struct process_facts *facts;
    struct ledger *ledger;
    const struct traced_process *parent; /* that it was forked from, while that is kept */
    struct scan_result result;
    struct scan_result before_exec; /* not judged, and worthless unless the exec succeeds */
    struct process_looks looks;
    struct object_types types;
    uint64_t stopped_ns; /* when its events ended while it ran on, or 0 */
    bool is_fork;
    bool keep_graph;
    struct watcher *watcher; /* may be NULL */
    bool watches_leaks;
};

typedef VECTOR(struct traced_process *) traced_processes;

void traced_process_read(struct traced_process *process, const struct scan_request *request,
                         uint64_t time_ns, struct progress *progress);
/* Judges a final scan at once, and leaves another to the caller. */
void traced_process_conclude_scan(struct traced_process *process, uint64_t pause_ns,
                                  uint64_t time_ns, struct progress *progress);
void traced_process_confirm_scan(struct traced_process *process, struct progress *progress);
/* Nothing that the process does later will be seen, so that time must not count as steady. */
void traced_process_stop_clock(struct traced_process *process, uint64_t time_ns);
bool traced_process_awaits_first_look(const struct traced_process *process);
/* Takes the look over, unless it has failed or there is a later one. */
void traced_process_keep_look(struct traced_process *process, struct look *look, bool is_first);
void traced_process_destroy(struct traced_process *process);

void scan_result_judge(struct scan_result *result, struct progress *progress);
/* The module whose object has the code or data at `address`, or NULL. */
const struct module *scan_result_module_at(const struct scan_result *result, uint64_t address);
void scan_result_drop_graph(struct scan_result *result);
void scan_result_free(struct scan_result *result);
