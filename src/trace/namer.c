#include "trace/namer.h"

#include "base/word_map.h"

/* A captured frame becomes a run of profile frames: one for each inlined call, and its own. */
struct frame_run {
    uint32_t first;
    uint32_t count;
    uint32_t renamed_in; /* the round in which a generated frame got its name, or 0 */
};

struct named_stack {
    uint64_t captured; /* the address of its frame ids, which is unique */
    const uint32_t *frames;
    uint32_t depth;
    uint32_t round; /* in which it was last found to be up to date */
};

struct namer {
    struct symbolizer *symbolizer;
    struct progress *progress;
    VECTOR(struct profile_frame) frames;
    VECTOR(struct frame_run) runs;
    VECTOR(uint32_t) awaiting; /* the generated frames that may yet get a name */
    uint32_t round;            /* goes up whenever some have */
    WORD_MAP(struct named_stack) stacks;
    struct name_store *store;
    source_frames resolved;
    VECTOR(uint32_t) stack;
};

struct namer *namer_create(struct symbolizer *symbolizer, struct progress *progress)
{
    return memory_copy(&(struct namer){.symbolizer = symbolizer,
                                       .progress = progress,
                                       .store = name_store_create()},
                       sizeof(struct namer));
}

void namer_destroy(struct namer *namer)
{
    if (!namer)
        return;
    vector_free(&namer->frames);
    vector_free(&namer->runs);
    vector_free(&namer->awaiting);
    word_map_free(&namer->stacks);
    name_store_drop(namer->store);
    vector_free(&namer->resolved);
    vector_free(&namer->stack);
    free(namer);
}

static struct frame_run name_frame(struct namer *namer, const struct frame *frame)
{
    struct interner *strings = &namer->store->strings;
    const struct object *object = frame->object;
    uint32_t first = (uint32_t)namer->frames.count;

    symbolizer_resolve(namer->symbolizer, object, frame->address, &namer->resolved);
    /* Debug information also has the inlined calls, which Go's own table leaves out. */
    if (frame->name && vector_last(&namer->resolved)->file)
        vector_last(&namer->resolved)->function = frame->name->function;
    else if (frame->name)
        *vector_last(&namer->resolved) =
            (struct source_frame){frame->name->function, frame->name->file,
                                  (uint32_t)frame->name->line, .inlined = false};
    VECTOR_FOR_EACH(source, &namer->resolved)
        vector_push(&namer->frames,
                    (struct profile_frame){
                        .function = interner_string(strings, source->function),
                        .symbol = interner_string(strings, source->symbol),
                        .file = interner_string(strings, source->file),
                        .line = source->line,
                        .inlined = source->inlined,
                        .kind = frame->kind,
                        .module = interner_string(strings, object ? object->path : NULL),
                        .build_id = interner_string(strings, object ? object->build_id : NULL),
                        .offset = frame->address,
                        .module_time = object ? object->status.st_mtime : 0,
                    });
    return (struct frame_run){first, (uint32_t)namer->resolved.count, 0};
}

static void name_new_stack(struct namer *namer, const frame_list *captured, struct raw_stack stack,
                           struct named_stack *named)
{
    while (namer->runs.count < captured->count)
        vector_push(&namer->runs, (struct frame_run){0});
    namer->stack.count = 0;
    for (size_t depth = 0; depth < stack.depth; depth++) {
        uint32_t index = stack.frames[depth] - 1;
        struct frame_run *run = &namer->runs.items[index];

        if (!run->count && captured->items[index].kind == FRAME_GENERATED &&
            !captured->items[index].name)
            vector_push(&namer->awaiting, index);
        if (!run->count)
            *run = name_frame(namer, &captured->items[index]);
        for (uint32_t i = 0; i < run->count; i++)
            vector_push(&namer->stack, run->first + i);
    }
    named->depth = (uint32_t)namer->stack.count;

    /* The live view knows a stack by its address, so even an empty one must take some room. */
    if (!named->depth)
        vector_push(&namer->stack, 0);
    named->frames = arena_copy(&namer->store->stacks, namer->stack.items,
                               namer->stack.count * sizeof(uint32_t));
}

/* Others remember what a frame's index stands for, so one that gets its name gets a new index. */
static void take_late_names(struct namer *namer, const frame_list *captured)
{
    size_t kept = 0;

    VECTOR_FOR_EACH(index, &namer->awaiting) {
        if (captured->items[*index].name) {
            namer->runs.items[*index] = name_frame(namer, &captured->items[*index]);
            namer->runs.items[*index].renamed_in = namer->round + 1;
        } else {
            namer->awaiting.items[kept++] = *index;
        }
    }
    namer->round += kept < namer->awaiting.count;
    namer->awaiting.count = kept;
}

static bool has_late_name(const struct namer *namer, struct raw_stack stack, uint32_t round)
{
    for (size_t depth = 0; round != namer->round && depth < stack.depth; depth++) {
        if (namer->runs.items[stack.frames[depth] - 1].renamed_in > round)
            return true;
    }
    return false;
}

struct profile_stack namer_name_stack(struct namer *namer, const frame_list *captured,
                                      struct raw_stack stack)
{
    if (!stack.frames)
        return (struct profile_stack){0};

    struct named_stack *named = word_map_obtain(&namer->stacks, (uintptr_t)stack.frames);

    if (!named->frames || has_late_name(namer, stack, named->round))
        name_new_stack(namer, captured, stack, named);
    named->round = namer->round;
    return (struct profile_stack){named->frames, named->depth, .complete = stack.complete};
}

void namer_name_profile(struct namer *namer, const frame_list *captured,
                        const wanted_stacks *wanted, struct profile *profile)
{
    uint64_t done = 0;

    take_late_names(namer, captured);
    progress_begin(namer->progress, "naming frames", wanted->count);
    VECTOR_FOR_EACH(each, wanted) {
        struct profile_stack named = namer_name_stack(namer, captured, each->captured);

        named.is_announced = each->place->is_announced;
        *each->place = named;
        if (++done % 16 == 0)
            progress_reach(namer->progress, done);
    }
    VECTOR_FOR_EACH(process, &profile->processes)
        profile_process_intern_labels(process, &namer->store->strings);
    vector_append(&profile->frames, namer->frames.items, namer->frames.count);
    profile->names = name_store_share(namer->store);
    progress_end(namer->progress);
}

const struct profile_frame *namer_frames(const struct namer *namer)
{
    return namer->frames.items;
}
