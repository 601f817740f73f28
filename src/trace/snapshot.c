#include "trace/snapshot.h"

#include "profile/excuses.h"
#include "trace/look_notes.h"

/* A scan of a process that runs on. Judging it is slow, so the snapshot takes it along. */
struct carried_scan {
    size_t process;
    struct scan_result result;
    const uint32_t *site_indexes;
};

/*
 * The profile is not whole yet: its stacks and some names are empty, and the ledgers own its
 * labels.
 */
struct snapshot {
    struct profile *profile;
    frame_list frames;
    wanted_stacks stacks;
    wanted_names names;
    VECTOR(struct carried_scan) scans;
};

static void want_stack(struct snapshot *snapshot, const struct stack_store *stacks,
                       struct profile_stack *place, struct stack_id id)
{
    vector_push(&snapshot->stacks, (struct wanted_stack){place, stack_store_get(stacks, id)});
}

/* The process's lists must be complete, since this keeps pointers into them. */
static void want_stacks(struct snapshot *snapshot, const struct stack_store *stacks,
                        struct profile_process *process, const struct ledger_summary *summary)
{
    for (size_t i = 0; i < process->sites.count; i++)
        want_stack(snapshot, stacks, &process->sites.items[i].stack, summary->sites.items[i].stack);
    for (size_t i = 0; i < process->adaptations.count; i++)
        want_stack(snapshot, stacks, &process->adaptations.items[i].stack,
                   summary->adaptations.items[i].stack);
    for (size_t i = 0; i < process->findings.count; i++) {
        struct profile_finding *finding = &process->findings.items[i];
        const struct ledger_finding *found = &summary->findings.items[i];

        want_stack(snapshot, stacks, &finding->stack, found->stack);
        want_stack(snapshot, stacks, &finding->allocated_at, found->allocated_at);
        want_stack(snapshot, stacks, &finding->freed_at, found->freed_at);
    }
}

static struct profile_site copy_site(struct profile *profile, const struct ledger_site *site)
{
    return (struct profile_site){
        .id = site->id,
        .storage = site->storage,
        .labels = site->labels,
        .allocated_by = site->allocated_by,
        .figures = site->figures,
        .history = site->history
                       ? arena_copy(&profile->arena, site->history, sizeof(*site->history))
                       : NULL,
        .age_ns = site->age_ns};
}

/* Copies all but the stacks. The process must have its facts. */
static void copy_summary(struct profile *profile, struct profile_process *process,
                         const struct ledger_summary *summary)
{
    process->figures = summary->figures;
    process->facts.has_objects = summary->has_objects;
    process->course = arena_copy(&profile->arena, &summary->course, sizeof(summary->course));
    vector_reserve(&process->sites, summary->sites.count);
    VECTOR_FOR_EACH(site, &summary->sites)
        vector_push(&process->sites, copy_site(profile, site));
    VECTOR_FOR_EACH(each, &summary->adaptations)
        vector_push(&process->adaptations, (struct profile_adaptation){.figures = each->figures});
    VECTOR_FOR_EACH(each, &summary->findings)
        vector_push(&process->findings, (struct profile_finding){.figures = each->figures});
    vector_append(&process->pools, summary->pools.items, summary->pools.count);
    vector_append(&process->scopes, summary->scopes.items, summary->scopes.count);
    vector_append(&process->timeline, summary->timeline.items, summary->timeline.count);
    vector_append(&process->sizes, summary->sizes.items, summary->sizes.count);
    profile_process_note_pools(process);

    if (!process->facts.allocators.count && !process->facts.notes.count)
        string_list_add_once(
            &process->facts.notes,
            "no known allocator was found, so nothing is known of the heap; see --allocator");
    VECTOR_FOR_EACH(note, &summary->notes)
        string_list_add_once(&process->facts.notes, *note);
}

static const struct look *latest_look(const struct traced_process *traced)
{
    const struct look *latest = &traced->looks.latest;

    if (traced->result.look.resident.is_known)
        return &traced->result.look;
    return latest->resident.is_known ? latest : &traced->looks.first;
}

/* Copies all but the scan, and the older blocks that it has judged. */
static void copy_with_look(struct snapshot *snapshot, struct profile_process *process,
                           const struct traced_process *traced, struct ledger_summary *summary,
                           const struct stack_store *stacks)
{
    const struct look *look = latest_look(traced);
    const struct look *first = &traced->looks.first;

    look_notes_add_touches(summary, look, process->facts.start_ns);
    copy_summary(snapshot->profile, process, summary);
    want_stacks(snapshot, stacks, process, summary);
    look_notes_copy_sites(process, summary, look);
    process->resident.start = resident_copy(&first->resident);
    process->resident.end = resident_copy(&look->resident);
    vector_append(&process->resident.timeline, traced->looks.timeline.items,
                  traced->looks.timeline.count);
    resident_points_add(&process->resident.timeline, &look->resident);
    if (look->lists_older)
        return;
    process->older.is_of_start = !look->older.is_known || look == first;
    look_notes_copy_older(snapshot->profile, process,
                          process->older.is_of_start ? &first->older : &look->older, NULL,
                          &snapshot->names);
}

static void copy_scan(struct snapshot *snapshot, struct profile_process *process,
                      const struct scan_result *result, const uint32_t *site_indexes)
{
    scan_notes_copy(snapshot->profile, process, result, site_indexes, &snapshot->names);
    if (result->look.lists_older)
        look_notes_copy_older(snapshot->profile, process, &result->look.older, result,
                              &snapshot->names);
}

/*
 * A process that runs on after its scan is shown as it was then. The snapshot takes the scan over.
 */
static struct profile_process copy_at_scan(struct snapshot *snapshot, struct traced_process *traced,
                                           const struct stack_store *stacks)
{
    struct profile *profile = snapshot->profile;
    struct scan_result *result = &traced->result;
    struct profile_process process = {.facts = process_facts_copy(&result->facts)};

    if (process_is_traced(&process.facts))
        process.facts.end_ns = result->time_ns;
    copy_with_look(snapshot, &process, traced, &result->summary, stacks);
    vector_push(&snapshot->scans,
                (struct carried_scan){profile->processes.count, *result,
                                      scan_notes_index_sites(profile, &result->summary)});
    *result = (struct scan_result){0};
    return process;
}

static struct profile_process copy_process(struct snapshot *snapshot, struct traced_process *traced,
                                           const struct stack_store *stacks)
{
    if (traced->result.scan && traced->result.occasion == SCAN_IN_PASSING)
        return copy_at_scan(snapshot, traced, stacks);

    struct profile *profile = snapshot->profile;
    struct ledger_summary summary = ledger_summarize(traced->ledger, profile->duration_ns);
    struct profile_process process = {.facts = process_facts_copy(traced->facts)};

    if (traced->stopped_ns || process_is_traced(&process.facts))
        process.facts.end_ns = traced->stopped_ns ?: profile->duration_ns;
    copy_with_look(snapshot, &process, traced, &summary, stacks);
    if (traced->result.scan) {
        const uint32_t *indexes = scan_notes_index_sites(profile, &summary);

        copy_scan(snapshot, &process, &traced->result, indexes);
        scan_notes_blame_child(&process, traced, indexes);
    }
    ledger_summary_free(&summary);
    return process;
}

struct snapshot *snapshot_take(const struct capture *capture, const traced_processes *processes,
                               const struct ledger_group *group, uint64_t time_ns)
{
    const struct stack_store *stacks = capture_stacks(capture);
    struct snapshot *snapshot = memory_zeroed(1, sizeof(*snapshot));
    struct profile *profile = snapshot->profile = profile_create();

    profile_set_duration(profile, time_ns);
    profile->peak_bytes = group->peak_bytes;
    profile->sample_interval = group->widest_interval ?: group->sampling.interval;
    capture_describe_limits(capture, &profile->notes);
    profile->unchosen = string_list_copy(capture_unchosen(capture));
    skipped_list_append(&profile->skipped, capture_skipped(capture));
    VECTOR_FOR_EACH(traced, processes)
        vector_push(&profile->processes, copy_process(snapshot, *traced, stacks));
    vector_append(&snapshot->frames, stacks->frames.items, stacks->frames.count);
    return snapshot;
}

static void excuse_findings(const struct profile *profile, struct profile_process *process)
{
    size_t kept = 0;

    VECTOR_FOR_EACH(finding, &process->findings) {
        if (!finding_is_excused(profile->frames.items, finding))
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
        copy_scan(snapshot, &profile->processes.items[carried->process], &carried->result,
                  carried->site_indexes);
        scan_result_free(&carried->result);
    }
    namer_name_profile(namer, &snapshot->frames, &snapshot->stacks, profile);
    scan_notes_name(profile, &snapshot->names, symbolizer);

    name_refusals refusals = symbolizer_refusals(symbolizer);
    VECTOR_FOR_EACH(refusal, &refusals)
        profile_note_module(profile, refusal->module, refusal->note);
    vector_free(&refusals);
    VECTOR_FOR_EACH(process, &profile->processes)
        excuse_findings(profile, process);
    vector_free(&snapshot->scans);
    vector_free(&snapshot->stacks);
    vector_free(&snapshot->names);
    vector_free(&snapshot->frames);
    free(snapshot);
    return profile;
}
