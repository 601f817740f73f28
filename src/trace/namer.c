#include "trace/namer.h"

#include "base/word_map.h"

/* A captured frame becomes a run of profile frames: one for each inlined call, and its own. */
struct frame_run {
    uint32_t first;
    uint32_t count;
};

struct named_stack {
    uint64_t captured; /* the address of its frame ids, which is unique */
    const uint32_t *frames;
    uint32_t depth;
};

struct namer {
    struct symbolizer *symbolizer;
    struct progress *progress;
    VECTOR(struct profile_frame) frames;
    VECTOR(struct frame_run) runs;
    WORD_MAP(struct named_stack) stacks;
    struct interner strings;
    struct arena arena;
    source_frames resolved;
    VECTOR(uint32_t) stack;
};

struct namer *namer_create(struct symbolizer *symbolizer, struct progress *progress)
{
    return memory_copy(&(struct namer){.symbolizer = symbolizer, .progress = progress},
                       sizeof(struct namer));
}

void namer_destroy(struct namer *namer)
{
    if (!namer)
        return;
    vector_free(&namer->frames);
    vector_free(&namer->runs);
    word_map_free(&namer->stacks);
    interner_free(&namer->strings);
    arena_free(&namer->arena);
    vector_free(&namer->resolved);
    vector_free(&namer->stack);
    free(namer);
}

static struct frame_run name_frame(struct namer *namer, const struct frame *frame)
{
    struct interner *strings = &namer->strings;
    const struct object *object = frame->object;
    uint32_t first = (uint32_t)namer->frames.count;

    symbolizer_resolve(namer->symbolizer, object, frame->address, &namer->resolved);
    VECTOR_FOR_EACH(source, &namer->resolved)
        vector_push(&namer->frames,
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
    return (struct frame_run){first, (uint32_t)namer->resolved.count};
}

void namer_name_stack(struct namer *namer, const frame_list *captured, struct profile_stack *stack)
{
    if (!stack->frames || !stack->depth)
        return;

    while (namer->runs.count < captured->count)
        vector_push(&namer->runs, (struct frame_run){0});

    struct named_stack *named = word_map_obtain(&namer->stacks, (uintptr_t)stack->frames);
    namer->stack.count = 0;
    for (size_t depth = 0; !named->frames && depth < stack->depth; depth++) {
        uint32_t index = stack->frames[depth] - 1;
        struct frame_run *run = &namer->runs.items[index];

        if (!run->count)
            *run = name_frame(namer, &captured->items[index]);
        for (uint32_t i = 0; i < run->count; i++)
            vector_push(&namer->stack, run->first + i);
    }
    if (!named->frames) {
        named->depth = (uint32_t)namer->stack.count;
        named->frames =
            arena_copy(&namer->arena, namer->stack.items, named->depth * sizeof(uint32_t));
    }
    stack->frames = named->frames;
    stack->depth = named->depth;
}

void namer_name_profile(struct namer *namer, const frame_list *captured, struct profile *profile)
{
    uint64_t total = 0;
    uint64_t done = 0;

    VECTOR_FOR_EACH(process, &profile->processes)
        total += process->sites.count;
    progress_begin(namer->progress, "naming frames", total);
    VECTOR_FOR_EACH(process, &profile->processes) {
        VECTOR_FOR_EACH(site, &process->sites) {
            namer_name_stack(namer, captured, &site->stack);
            if (++done % 16 == 0)
                progress_reach(namer->progress, done);
        }
        VECTOR_FOR_EACH(adaptation, &process->adaptations)
            namer_name_stack(namer, captured, &adaptation->stack);
        VECTOR_FOR_EACH(finding, &process->findings) {
            namer_name_stack(namer, captured, &finding->stack);
            namer_name_stack(namer, captured, &finding->allocated_at);
            namer_name_stack(namer, captured, &finding->freed_at);
        }
    }
    vector_append(&profile->frames, namer->frames.items, namer->frames.count);
    progress_end(namer->progress);
}

const struct profile_frame *namer_frames(const struct namer *namer)
{
    return namer->frames.items;
}
