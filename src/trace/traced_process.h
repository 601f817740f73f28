/* What a run keeps of one process: its facts, its ledger and its latest scan. */
#pragma once

#include "capture/capture.h"
#include "ledger/ledger.h"

struct scan_result {
    struct scan *scan; /* NULL if there is none; has its graph only if that was asked for */
    module_list modules;
    uint64_t pause_ns;
    enum scan_occasion occasion;
    /* A process that runs on is shown as it was at its scan, since the two must agree. */
    struct process_facts facts;
    struct ledger_summary summary;
    uint64_t time_ns;
};

struct traced_process {
    const struct process_facts *facts;
    struct ledger *ledger;
    const struct traced_process *parent; /* that it was forked from, while that is kept */
    struct scan_result result;
    struct scan_result before_exec; /* not judged, and worthless unless the exec succeeds */
    bool keep_graph;
    struct watcher *watcher; /* may be NULL */
    bool watches_leaks;
};

typedef VECTOR(struct traced_process *) traced_processes;

void traced_process_read(struct traced_process *process, const struct scan_request *request,
                         struct progress *progress);
/* Judges a final scan at once, and leaves another to the caller. */
void traced_process_conclude_scan(struct traced_process *process, uint64_t pause_ns,
                                  uint64_t time_ns, struct progress *progress);
void traced_process_confirm_scan(struct traced_process *process, struct progress *progress);
void traced_process_destroy(struct traced_process *process);

void scan_result_judge(struct scan_result *result, struct progress *progress);
/* The module whose object has the code or data at `address`, or NULL. */
const struct module *scan_result_module_at(const struct scan_result *result, uint64_t address);
void scan_result_drop_graph(struct scan_result *result);
void scan_result_free(struct scan_result *result);
