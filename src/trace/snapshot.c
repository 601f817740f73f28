#include "trace/snapshot.h"

#include "trace/scan_notes.h"

/* A scan of a process that runs on. Judging it is slow, so the snapshot takes it along. */
struct carried_scan {
    size_t process;
    struct scan_result result;
    const uint32_t *site_indexes;
};

struct snapshot {
    struct profile *profile; /* whose stacks still hold the capture's frame ids */
    frame_list frames;
    wanted_names names;
    VECTOR(struct carried_scan) scans;
};

static struct profile_stack unnamed_stack(const struct stack_store *stacks, struct stack_id id)
{
    struct raw_stack stack = stack_store_get(stacks, id);

    return (struct profile_stack){stack.frames, stack.depth, stack.complete, false};
}

static void copy_annotations(struct profile_process *process, const struct ledger_summary *summary,
                             const struct stack_store *stacks)
{
    vector_append(&process->pools, summary->pools.items, summary->pools.count);
    vector_append(&process->scopes, summary->scopes.items, summary->scopes.count);
    VECTOR_FOR_EACH(each, &summary->adaptations)
        vector_push(&process->adaptations,
                    (struct profile_adaptation){each->figures, unnamed_stack(stacks, each->stack)});
    profile_process_note_pools(process);
}

static struct profile_process copy_process(struct snapshot *snapshot, struct traced_process *traced,
                                           const struct stack_store *stacks, uint64_t now_ns)
{
    bool is_of_scan = traced->result.scan && traced->result.occasion == SCAN_IN_PASSING;
    struct ledger_summary summary =
        is_of_scan ? traced->result.summary : ledger_summarize(traced->ledger, now_ns);
    struct profile_process process = {
        .facts = process_facts_copy(is_of_scan ? &traced->result.facts : traced->facts),
        .figures = summary.figures};

    if (process_is_traced(&process.facts))
        process.facts.end_ns = is_of_scan ? traced->result.time_ns : now_ns;
    vector_reserve(&process.sites, summary.sites.count);
    VECTOR_FOR_EACH(site, &summary.sites)
        vector_push(&process.sites,
                    (struct profile_site){
                        .stack = unnamed_stack(stacks, site->stack),
                        .storage = site->storage,
                        .labels = site->labels,
                        .figures = site->figures,
                        .history = site->history ? arena_copy(&snapshot->profile->arena,
                                                              site->history, sizeof(*site->history))
                                                 : NULL,
                        .age_ns = site->age_ns});
    VECTOR_FOR_EACH(finding, &summary.findings)
        vector_push(&process.findings, (struct profile_finding){
                                           finding->figures, unnamed_stack(stacks, finding->stack),
                                           unnamed_stack(stacks, finding->allocated_at),
                                           unnamed_stack(stacks, finding->freed_at)});
    copy_annotations(&process, &summary, stacks);
    vector_append(&process.timeline, summary.timeline.items, summary.timeline.count);
    vector_append(&process.sizes, summary.sizes.items, summary.sizes.count);

    if (!process.facts.allocators.count && !process.facts.notes.count)
        string_list_add_once(
            &process.facts.notes,
            "no known allocator was found, so nothing is known of the heap; see --allocator");
    VECTOR_FOR_EACH(note, &summary.notes)
        string_list_add_once(&process.facts.notes, *note);
    if (traced->result.scan) {
        const uint32_t *indexes = scan_notes_index_sites(snapshot->profile, &summary);

        if (!is_of_scan) {
            scan_notes_copy(snapshot->profile, &process, &traced->result, indexes,
                            &snapshot->names);
            scan_notes_blame_child(&process, traced, indexes);
        } else {
            vector_push(&snapshot->scans, (struct carried_scan){snapshot->profile->processes.count,
                                                                traced->result, indexes});
            traced->result = (struct scan_result){0};
        }
    }
    if (!is_of_scan)
        ledger_summary_free(&summary);
    return process;
}

struct snapshot *snapshot_take(const struct capture *capture, const traced_processes *processes,
                               const struct ledger_group *group)
{
    const struct stack_store *stacks = capture_stacks(capture);
    struct snapshot *snapshot = memory_zeroed(1, sizeof(*snapshot));
    struct profile *profile = snapshot->profile = profile_create();

    profile_set_duration(profile, capture_elapsed_ns(capture));
    profile->peak_bytes = group->peak_bytes;
    profile->sample_interval = group->sampling.interval;
    capture_describe_limits(capture, &profile->notes);
    skipped_list_append(&profile->skipped, capture_skipped(capture));
    VECTOR_FOR_EACH(traced, processes)
        vector_push(&profile->processes,
                    copy_process(snapshot, *traced, stacks, profile->duration_ns));
    vector_append(&snapshot->frames, stacks->frames.items, stacks->frames.count);
    return snapshot;
}

static void excuse_runtime_blocks(const struct profile *profile, struct profile_process *process)
{
    size_t kept = 0;

    VECTOR_FOR_EACH(finding, &process->findings) {
        if (finding->figures.kind != FINDING_ESCAPED ||
            !stack_is_kept_by_runtime(profile->frames.items, &finding->allocated_at))
            process->findings.items[kept++] = *finding;
    }
    process->findings.count = kept;
}

void snapshot_add_note(struct snapshot *snapshot, char *note)
{
    vector_push(&snapshot->profile->notes, note);
}

struct profile *snapshot_into_profile(struct snapshot *snapshot, struct namer *namer,
                                      struct symbolizer *symbolizer, struct progress *progress)
{
    struct profile *profile = snapshot->profile;

    VECTOR_FOR_EACH(carried, &snapshot->scans) {
        scan_result_judge(&carried->result, progress);
        scan_result_drop_graph(&carried->result);
        scan_notes_copy(profile, &profile->processes.items[carried->process], &carried->result,
                        carried->site_indexes, &snapshot->names);
        scan_result_free(&carried->result);
    }
    namer_name_profile(namer, &snapshot->frames, profile);
    scan_notes_name(profile, &snapshot->names, symbolizer);

    name_refusals refusals = symbolizer_refusals(symbolizer);
    VECTOR_FOR_EACH(refusal, &refusals)
        profile_note_module(profile, refusal->module, refusal->note);
    vector_free(&refusals);
    VECTOR_FOR_EACH(process, &profile->processes)
        excuse_runtime_blocks(profile, process);
    vector_free(&snapshot->scans);
    vector_free(&snapshot->names);
    vector_free(&snapshot->frames);
    free(snapshot);
    return profile;
}
