#include "trace/retention.h"

#include <malloc.h>

#include "base/units.h"

enum {
    KEPT_LARGEST = 48,
    KEPT_LATEST = 16,
    TRIM_EVERY = 64,
};

struct retained {
    struct traced_process *process;
    uint64_t weight;
};

void retention_add(struct retention *retention, struct traced_process *process)
{
    struct ledger_summary summary = ledger_summarize(process->ledger, process->facts->end_ns);
    uint64_t peak = summary.figures.totals[STORAGE_MALLOC].peak_bytes +
                    summary.figures.totals[STORAGE_MAPPED].peak_bytes +
                    summary.figures.totals[STORAGE_SHARED].peak_bytes;

    VECTOR_FOR_EACH(pool, &summary.pools) {
        if (summary.has_objects && pool->name && strcmp(pool->name, OBJECTS_POOL) == 0)
            peak += pool->totals.peak_bytes;
    }
    vector_push(&retention->ended,
                (struct retained){process, summary.findings.count ? UINT64_MAX : peak});
    ledger_summary_free(&summary);
}

#define REMOVE_IN_ORDER(vector, item)                                                              \
    memmove((item), (item) + 1,                                                                    \
            (size_t)((vector)->items + --(vector)->count - (item)) * sizeof((vector)->items[0]))

static void forget(struct retention *retention, struct retained *retained,
                   traced_processes *processes, struct capture *capture)
{
    struct traced_process *process = retained->process;
    const struct process_facts *facts = process->facts;

    REMOVE_IN_ORDER(&retention->ended, retained);
    VECTOR_FOR_EACH(each, processes) {
        if (*each == process)
            REMOVE_IN_ORDER(processes, each);
    }
    VECTOR_FOR_EACH(each, processes) {
        if ((*each)->parent == process)
            (*each)->parent = NULL;
    }
    traced_process_destroy(process);
    capture_forget(capture, facts);
}

void retention_trim(struct retention *retention, traced_processes *processes,
                    struct capture *capture)
{
    /* Nothing is known of one that was never probed. */
    for (size_t i = retention->ended.count; i-- > 0;) {
        if (!retention->ended.items[i].process->facts->allocators.count &&
            !retention->ended.items[i].weight)
            forget(retention, &retention->ended.items[i], processes, capture);
    }
    while (retention->ended.count > KEPT_LARGEST + KEPT_LATEST) {
        struct retained *lightest = retention->ended.items;

        for (size_t i = 1; i < retention->ended.count - KEPT_LATEST; i++) {
            if (retention->ended.items[i].weight < lightest->weight)
                lightest = &retention->ended.items[i];
        }
        forget(retention, lightest, processes, capture);
        if (++retention->forgotten % TRIM_EVERY == 0)
            malloc_trim(0);
    }
}

char *retention_describe(const struct retention *retention)
{
    if (!retention->forgotten)
        return NULL;
    return string_format(
        "of the processes that ended, the %d latest and the %d largest are kept, and %s left out",
        KEPT_LATEST, KEPT_LARGEST, format_count(retention->forgotten).text);
}
