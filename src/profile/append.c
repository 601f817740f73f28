#include "profile/append.h"

#include <sys/param.h>

struct copying {
    struct profile *into;
    uint32_t first_frame;
    uint64_t shift_ns;
};

static void own(struct copying *copying, const char **text)
{
    *text = interner_string(&copying->into->strings, *text);
}

static void own_stack(struct copying *copying, struct profile_stack *stack)
{
    if (!stack->frames)
        return;

    uint32_t *frames =
        arena_copy(&copying->into->arena, stack->frames, stack->depth * sizeof(*frames));

    for (size_t depth = 0; depth < stack->depth; depth++)
        frames[depth] += copying->first_frame;
    stack->frames = frames;
}

static void own_holder(struct copying *copying, const struct profile_holder **place)
{
    struct arena *arena = &copying->into->arena;

    if (!*place)
        return;

    struct profile_holder *holder = arena_copy(arena, *place, sizeof(*holder));

    own(copying, &holder->name);
    if (holder->site_count)
        holder->sites =
            arena_copy(arena, holder->sites, holder->site_count * sizeof(*holder->sites));
    *place = holder;
}

static void own_site(struct copying *copying, struct profile_site *site)
{
    site_figures_shift(&site->figures, copying->shift_ns);
    own_stack(copying, &site->stack);
    if (site->history)
        site->history = arena_copy(&copying->into->arena, site->history, sizeof(*site->history));
    own_holder(copying, &site->holder);
}

static void shift_named_totals(named_totals_list *list, uint64_t shift_ns)
{
    VECTOR_FOR_EACH(each, list)
        totals_shift(&each->totals, shift_ns);
}

static void own_process(struct copying *copying, struct profile_process *process)
{
    fields_shift(&fact_fields, &process->facts, copying->shift_ns);
    process_figures_shift(&process->figures, copying->shift_ns);
    VECTOR_FOR_EACH(point, &process->timeline)
        point->time_ns += copying->shift_ns;
    shift_named_totals(&process->pools, copying->shift_ns);
    shift_named_totals(&process->scopes, copying->shift_ns);
    profile_process_intern_labels(process, &copying->into->strings);
    VECTOR_FOR_EACH(site, &process->sites)
        own_site(copying, site);
    VECTOR_FOR_EACH(class, &process->older.classes)
        own_holder(copying, &class->holder);
    fields_shift(&resident_fields, &process->resident.start, copying->shift_ns);
    fields_shift(&resident_fields, &process->resident.end, copying->shift_ns);
    VECTOR_FOR_EACH(point, &process->resident.timeline)
        point->time_ns += copying->shift_ns;
    VECTOR_FOR_EACH(finding, &process->findings) {
        own_stack(copying, &finding->stack);
        own_stack(copying, &finding->allocated_at);
        own_stack(copying, &finding->freed_at);
    }
    VECTOR_FOR_EACH(each, &process->adaptations)
        own_stack(copying, &each->stack);
}

void profile_append(struct profile *profile, const struct profile *part, uint64_t shift_ns)
{
    struct copying copying = {profile, (uint32_t)profile->frames.count, shift_ns};

    profile->is_peak_of_part |= profile->processes.count && part->processes.count;
    VECTOR_FOR_EACH(frame, &part->frames) {
        struct profile_frame copy = *frame;

        own(&copying, &copy.function);
        own(&copying, &copy.symbol);
        own(&copying, &copy.file);
        own(&copying, &copy.module);
        own(&copying, &copy.build_id);
        vector_push(&profile->frames, copy);
    }
    VECTOR_FOR_EACH(process, &part->processes) {
        vector_push(&profile->processes, profile_process_copy(process));
        own_process(&copying, vector_last(&profile->processes));
    }
    VECTOR_FOR_EACH(note, &part->notes)
        string_list_add_once(&profile->notes, *note);
    skipped_list_append(&profile->skipped, &part->skipped);
    profile->peak_bytes = MAX(profile->peak_bytes, part->peak_bytes);
    profile->sample_interval =
        MAX(profile->sample_interval, part->processes.count ? part->sample_interval : 0);
}
