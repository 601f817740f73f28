#include "trace/traced_process.h"

#include "resident/joint_scan.h"
#include "scan/pools.h"

static void tell_of_lost_blocks(struct ledger *ledger, const struct heap_graph *graph)
{
    for (size_t i = 0; i < graph->blocks.count; i++) {
        if (graph->marks[i].verdict == REACH_LOST || graph->marks[i].verdict == REACH_INDIRECT)
            ledger_tell_lost(ledger, graph->blocks.items[i].address);
    }
}

static struct look look_in_pause(const struct traced_process *process,
                                 const struct scan_request *request,
                                 const struct ledger_contents *contents, bool distrust)
{
    const struct process_image *image = request->inspection.image;
    bool wants_older = !process->facts->from_start && !distrust;
    uint32_t tid = 0;

    if (request->occasion == SCAN_BEFORE_EXEC ||
        (request->occasion == SCAN_IN_PASSING && !wants_older))
        return (struct look){0};
    VECTOR_FOR_EACH(thread, &image->threads)
        tid = tid || !thread->is_still ? tid : thread->tid;

    struct look_hints hints = look_hints_gather(image->code);
    /* A heap snapshot has a stack for each block, so older ones stay roots for it. */
    struct look look = look_take(
        &(struct look_request){image,
                               tid ?: image->pid,
                               &hints,
                               {&contents->blocks, &contents->mappings, &contents->touches, false},
                               wants_older,
                               .is_for_scan = !process->keep_graph});

    look_hints_free(&hints);
    return look;
}

void traced_process_read(struct traced_process *process, const struct scan_request *request,
                         uint64_t time_ns, struct progress *progress)
{
    struct scan_result *result = &process->result;
    const struct process_image *image = request->inspection.image;
    bool in_realloc = ledger_heap_state(process->ledger).is_resizing;
    struct ledger_contents contents =
        ledger_list_contents(process->ledger, request->is_last_try && !process->watches_leaks,
                             process->keep_graph && request->occasion != SCAN_IN_PASSING);
    bool distrust = contents.dropped || in_realloc;
    struct heap_knowledge heap = {
        &contents.allocator_memory,     &contents.freed, &contents.mappings,
        contents.seen_all && !distrust, distrust,        NULL};
    struct look look = look_in_pause(process, request, &contents, distrust);
    uint32_t first_older = contents.site_count + 1;
    struct scan_plan plan =
        contents.blocks.count || contents.pooled.count || contents.mappings.count ||
                look.older_blocks.count
            ? joint_scan_plan(&look, &request->inspection, heap, &contents.blocks, first_older)
            : (struct scan_plan){0};
    struct memory_reader reader = image->memory;

    VECTOR_FOR_EACH(address, &contents.allocators_blocks)
        vector_push(&plan.words, (struct root_word){*address, ROOT_GLOBAL, 0});
    vector_append(&plan.ignored, contents.ignored.items, contents.ignored.count);
    scan_result_free(result);
    scan_result_free(&process->before_exec);
    reader.progress = progress;
    progress_begin(progress, "scanning memory", contents.blocks.count);
    result->scan = scan_read(&contents.blocks, &plan, &reader, process->keep_graph);
    result->scan->has_stale_blocks = contents.dropped;
    vector_append(&plan.ignored, contents.ignored_in_pools.items, contents.ignored_in_pools.count);
    if (contents.pooled.count && !result->scan->reached_limit)
        scan_read_pools(result->scan, &contents.pooled, &plan, &reader);
    progress_end(progress);
    result->look = look;
    result->look.resident.time_ns = time_ns;
    result->scan->first_older = look.lists_older ? first_older : 0;
    result->scan->graph->pool_blocks = contents.pool_blocks;
    result->occasion = request->occasion;
    contents.pool_blocks = (any_block_list){0};
    vector_append(&result->modules, image->code->modules.items, image->code->modules.count);
    scan_plan_free(&plan);
    ledger_contents_free(&contents);
}

static void keep_object_at(const struct scan_result *result, uint64_t address, module_list *kept)
{
    const struct module *module = scan_result_module_at(result, address);

    if (!module)
        return;
    object_note_address(module->object, address - module->bias);
    VECTOR_FOR_EACH(known, kept) {
        if (known->start == module->start)
            return;
    }
    vector_push(kept, *module);
}

/* A final scan outlasts the process, and so may refer only to objects whose names will be saved. */
static void keep_named_objects(struct scan_result *result)
{
    module_list kept = {0};

    WORD_MAP_FOR_EACH(entry, &result->scan->sites) {
        const struct holder_path *path = entry->scan.path;

        if (path && path->found && path->root.kind == ROOT_GLOBAL)
            keep_object_at(result, path->root.address, &kept);
    }
    VECTOR_FOR_EACH(type, &result->scan->types)
        keep_object_at(result, type->vtable, &kept);
    vector_free(&result->modules);
    result->modules = kept;
}

static void keep_moment(struct traced_process *process, uint64_t time_ns)
{
    struct scan_result *result = &process->result;

    result->time_ns = time_ns;
    result->facts = process_facts_copy(process->facts);
    result->summary = ledger_summarize(process->ledger, time_ns);
}

static void judge_last_scan(struct traced_process *process, struct progress *progress)
{
    struct scan_result *result = &process->result;

    scan_result_judge(result, progress);
    keep_named_objects(result);
    if (process->watches_leaks && !result->scan->reached_limit)
        tell_of_lost_blocks(process->ledger, result->scan->graph);
    if (!process->keep_graph)
        scan_result_drop_graph(result);
}

void traced_process_conclude_scan(struct traced_process *process, uint64_t pause_ns,
                                  uint64_t time_ns, struct progress *progress)
{
    struct scan_result *result = &process->result;

    result->pause_ns = pause_ns;
    if (result->occasion == SCAN_AT_END) {
        traced_process_stop_clock(process, result->look.resident.time_ns);
        process->looks.is_over = result->look.resident.is_known;
        judge_last_scan(process, progress);
    } else if (result->occasion == SCAN_IN_PASSING) {
        keep_moment(process, time_ns);
    } else {
        process->before_exec = *result;
        *result = (struct scan_result){0};
    }
}

void traced_process_confirm_scan(struct traced_process *process, struct progress *progress)
{
    scan_result_free(&process->result);
    process->result = process->before_exec;
    process->result.occasion = SCAN_AT_END;
    process->before_exec = (struct scan_result){0};
    judge_last_scan(process, progress);
}

void traced_process_stop_clock(struct traced_process *process, uint64_t time_ns)
{
    process->stopped_ns = process->stopped_ns ?: time_ns;
    ledger_stop_clock(process->ledger, time_ns);
}

bool traced_process_awaits_first_look(const struct traced_process *process)
{
    return !process->facts->from_start && !process->is_fork &&
           !process->looks.first.resident.is_known && !process->looks.latest.resident.is_known;
}

void traced_process_keep_look(struct traced_process *process, struct look *look, bool is_first)
{
    struct process_looks *looks = &process->looks;
    struct look *place =
        is_first && !looks->first.resident.is_known ? &looks->first : &looks->latest;

    if (!look->resident.is_known || look->resident.time_ns < place->resident.time_ns)
        return;
    resident_points_add(&looks->timeline, &look->resident);
    look_free(place);
    *place = *look;
    *look = (struct look){0};
    if (place == &looks->latest)
        older_bound(&place->older, &looks->first.older);
}

void scan_result_judge(struct scan_result *result, struct progress *progress)
{
    progress_begin(progress, "following pointers", 0);
    if (!result->scan->reached_limit)
        scan_judge(result->scan);
    scan_judge_pools(result->scan);
    progress_end(progress);
}

const struct module *scan_result_module_at(const struct scan_result *result, uint64_t address)
{
    VECTOR_FOR_EACH(module, &result->modules) {
        if (module->object && span_holds(module->object->extent, address - module->bias))
            return module;
    }
    return NULL;
}

void scan_result_drop_graph(struct scan_result *result)
{
    heap_graph_destroy(result->scan->graph);
    result->scan->graph = NULL;
}

void scan_result_free(struct scan_result *result)
{
    scan_destroy(result->scan);
    look_free(&result->look);
    vector_free(&result->modules);
    process_facts_free(&result->facts);
    ledger_summary_free(&result->summary);
    *result = (struct scan_result){0};
}

void traced_process_destroy(struct traced_process *process)
{
    scan_result_free(&process->result);
    scan_result_free(&process->before_exec);
    look_free(&process->looks.first);
    look_free(&process->looks.latest);
    vector_free(&process->looks.timeline);
    object_types_free(&process->types);
    ledger_destroy(process->ledger);
    free(process);
}
