#include "trace/snapshot.h"

#include "base/clock.h"
#include "trace/scan_notes.h"

struct snapshot {
    struct profile *profile; /* whose stacks still hold the capture's frame ids */
    frame_list frames;
    wanted_names names;
};

static struct profile_stack unnamed_stack(const struct stack_store *stacks, struct stack_id id)
{
    struct raw_stack stack = stack_store_get(stacks, id);

    return (struct profile_stack){stack.frames, stack.depth, stack.complete};
}

static struct profile_process copy_process(struct snapshot *snapshot,
                                           const struct traced_process *traced,
                                           const struct stack_store *stacks, uint64_t now_ns)
{
    struct ledger_summary summary = ledger_summarize(traced->ledger, now_ns);
    struct profile_process process = {.facts = process_facts_copy(traced->facts),
                                      .dropped_events = summary.dropped_events,
                                      .untracked_frees = summary.untracked_frees,
                                      .rss_bytes = summary.rss_bytes,
                                      .clock = summary.clock};

    if (process.facts.ending == ENDING_NONE)
        process.facts.end_ns = now_ns;
    memcpy(process.totals, summary.totals, sizeof(process.totals));
    vector_reserve(&process.sites, summary.sites.count);
    VECTOR_FOR_EACH(site, &summary.sites)
        vector_push(&process.sites,
                    (struct profile_site){
                        .stack = unnamed_stack(stacks, site->stack),
                        .storage = site->storage,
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
    vector_append(&process.timeline, summary.timeline.items, summary.timeline.count);

    if (!process.facts.allocators.count && !process.facts.notes.count)
        string_list_add_once(
            &process.facts.notes,
            "no known allocator was found, so nothing is known of the heap; see --allocator");
    VECTOR_FOR_EACH(note, &summary.notes)
        string_list_add_once(&process.facts.notes, *note);
    scan_notes_copy(snapshot->profile, &process, &traced->result, &summary, &snapshot->names);
    ledger_summary_free(&summary);
    return process;
}

static const char *describe_start(struct profile *profile)
{
    struct timespec now;
    struct tm parts;
    char text[32];

    clock_gettime(CLOCK_REALTIME, &now);
    uint64_t start_ns =
        (uint64_t)now.tv_sec * SECOND_NS + (uint64_t)now.tv_nsec - profile->duration_ns;
    time_t start = (time_t)(start_ns / SECOND_NS);
    strftime(text, sizeof(text), "%Y-%m-%dT%H:%M:%SZ", gmtime_r(&start, &parts));
    return interner_string(&profile->strings, text);
}

struct snapshot *snapshot_take(const struct capture *capture, const traced_processes *processes,
                               uint64_t peak_bytes)
{
    const struct stack_store *stacks = capture_stacks(capture);
    struct snapshot *snapshot = memory_zeroed(1, sizeof(*snapshot));
    struct profile *profile = snapshot->profile = profile_create();

    profile->duration_ns = capture_elapsed_ns(capture);
    profile->started_at = describe_start(profile);
    profile->peak_bytes = peak_bytes;
    capture_describe_limits(capture, &profile->notes);
    VECTOR_FOR_EACH(traced, processes)
        vector_push(&profile->processes,
                    copy_process(snapshot, *traced, stacks, profile->duration_ns));
    vector_append(&snapshot->frames, stacks->frames.items, stacks->frames.count);
    return snapshot;
}

/* A captured frame becomes a run of profile frames: one for each inlined call, and its own. */
struct frame_run {
    uint32_t first;
    uint32_t count;
};

struct naming {
    struct snapshot *snapshot;
    struct symbolizer *symbolizer;
    struct frame_run *runs;
    source_frames resolved;
    VECTOR(uint32_t) stack;
};

static struct frame_run name_frame(struct naming *naming, const struct frame *frame)
{
    struct profile *profile = naming->snapshot->profile;
    struct interner *strings = &profile->strings;
    const struct object *object = frame->object;
    uint32_t first = (uint32_t)profile->frames.count;

    symbolizer_resolve(naming->symbolizer, object, frame->address, &naming->resolved);
    VECTOR_FOR_EACH(source, &naming->resolved)
        vector_push(&profile->frames,
                    (struct profile_frame){
                        .function = interner_string(strings, source->function),
                        .file = interner_string(strings, source->file),
                        .line = source->line,
                        .inlined = source->inlined,
                        .module = interner_string(strings, object ? object->path : NULL),
                        .build_id = interner_string(strings, object ? object->build_id : NULL),
                        .offset = frame->address,
                        .module_time = object ? object->status.st_mtime : 0,
                    });
    return (struct frame_run){first, (uint32_t)naming->resolved.count};
}

static void name_stack(struct naming *naming, struct profile_stack *stack)
{
    if (!stack->frames)
        return;
    naming->stack.count = 0;
    for (size_t depth = 0; depth < stack->depth; depth++) {
        uint32_t index = stack->frames[depth] - 1;
        struct frame_run *run = &naming->runs[index];

        if (!run->count)
            *run = name_frame(naming, &naming->snapshot->frames.items[index]);
        for (uint32_t i = 0; i < run->count; i++)
            vector_push(&naming->stack, run->first + i);
    }
    stack->depth = (uint32_t)naming->stack.count;
    stack->frames = arena_copy(&naming->snapshot->profile->arena, naming->stack.items,
                               naming->stack.count * sizeof(uint32_t));
}

struct profile *snapshot_into_profile(struct snapshot *snapshot, struct symbolizer *symbolizer)
{
    struct profile *profile = snapshot->profile;
    struct naming naming = {.snapshot = snapshot,
                            .symbolizer = symbolizer,
                            .runs =
                                memory_zeroed(snapshot->frames.count, sizeof(struct frame_run))};

    VECTOR_FOR_EACH(process, &profile->processes) {
        VECTOR_FOR_EACH(site, &process->sites)
            name_stack(&naming, &site->stack);
        VECTOR_FOR_EACH(finding, &process->findings) {
            name_stack(&naming, &finding->stack);
            name_stack(&naming, &finding->allocated_at);
            name_stack(&naming, &finding->freed_at);
        }
    }
    scan_notes_name(profile, &snapshot->names, symbolizer);
    vector_free(&snapshot->names);
    free(naming.runs);
    vector_free(&naming.resolved);
    vector_free(&naming.stack);
    vector_free(&snapshot->frames);
    free(snapshot);
    return profile;
}
