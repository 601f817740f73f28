#include "trace/traced_process.h"

#include "base/clock.h"

void traced_process_scan(struct traced_process *process, struct inspection *inspection)
{
    struct scan_result *result = &process->result;
    bool in_realloc = ledger_is_resizing(process->ledger);
    struct ledger_contents contents = ledger_list_contents(process->ledger, inspection->is_final);
    bool distrust = contents.dropped || in_realloc;
    struct heap_knowledge heap = {&contents.allocator_memory, &contents.freed,
                                  contents.seen_all && !distrust, distrust};
    struct scan_plan plan =
        contents.blocks.count ? inspection_plan(inspection, &heap) : (struct scan_plan){0};
    struct memory_reader reader = inspection_reader(inspection);

    traced_process_forget_scan(process);
    result->scan = scan_read(&contents.blocks, &plan, &reader, process->keep_graph);
    result->is_final = inspection->is_final;
    vector_append(&result->modules, inspection->code->modules.items,
                  inspection->code->modules.count);
    inspection_release(inspection);
    result->pause_ns = clock_now_ns() - inspection->started_ns;
    scan_plan_free(&plan);
    ledger_contents_free(&contents);

    if (!result->scan->reached_limit)
        scan_judge(result->scan);
    if (!process->keep_graph || !result->is_final) {
        heap_graph_destroy(result->scan->graph);
        result->scan->graph = NULL;
    }
}

void traced_process_forget_scan(struct traced_process *process)
{
    scan_destroy(process->result.scan);
    vector_free(&process->result.modules);
    process->result = (struct scan_result){0};
}

void traced_process_destroy(struct traced_process *process)
{
    traced_process_forget_scan(process);
    ledger_destroy(process->ledger);
    free(process);
}
